import murmur from 'imurmurhash';
import type { Reason } from '../entries.js';
import type { ModelCall } from '../ports.js';
import { canonical } from '../readable.js';
import { ownName } from '../scope.js';
import { effectOf } from '../step.js';
import { stepLabel } from '../text.js';
import { keepLast } from './memory.js';
import { lineOf, tellModel, type WorkingAgent } from './working-agent.js';
import type { Ran } from './turns.js';
import { brief } from './writes.js';

const WARN_AT_SHARE = 0.8;
const REPAIRS = 2;
/** A call is stale the third time that it gives the same result. */
const REPEATS_ALLOWED = 2;
const STALE_TURNS_ALLOWED = 2;
const CALLS_REMEMBERED = 100;
const CHAIN_LENGTH = 20;

export const REPEATING_NOTICE = 'You are repeating calls, and getting the same results.';

function trip({ task, memory }: WorkingAgent, breaker: string, message: string) {
  return task.fail({ kind: 'limit', code: breaker, message, chain: [...memory.request.chain] });
}

const CAPS = ['turns', 'calls', 'tokens'] as const;

/** What a nested agent or saga does counts against the limits of all the agents that it is nested in. */
export function spentCapOf(outer: WorkingAgent[], caps: readonly (typeof CAPS)[number][] = CAPS): Reason | undefined {
  for (const { plan, memory } of outer) {
    const code = caps.find((name) => memory.request.used[name] >= plan.limits[name]);
    if (code) return { kind: 'limit', code, message: `The request has used its ${plan.limits[code]} ${code}.` };
  }
  return undefined;
}

/** Before each turn. The model always gets a warning and a turn to act on it, except when time itself runs out. */
export function checkCaps(agent: WorkingAgent): void {
  const { task, plan, memory } = agent;
  const { used, warned } = memory.request;
  const spentOutside = spentCapOf(lineOf(agent).slice(1));
  if (spentOutside) throw task.fail(spentOutside);
  const caps = [
    ...CAPS.map((name) => ({ name, spent: used[name], cap: plan.limits[name] })),
    { name: 'time', spent: task.clock.elapsed, cap: task.clock.deadline ?? Infinity },
  ];
  for (const { name, spent, cap } of caps) {
    if (warned.includes(name)) {
      if (spent >= cap && name !== 'time') throw trip(agent, name, `The model did not finish within ${cap} ${name}.`);
    } else if (spent >= Math.floor(cap * WARN_AT_SHARE)) {
      warned.push(name);
      const share = name === 'time' ? 'most of its time' : `${spent} of its ${cap} ${name}`;
      tellModel(agent, `This request has used ${share}. At the limit it is rolled back, so finish or abort soon.`);
    }
  }
}

/** After each turn. */
export function checkProgress(agent: WorkingAgent, calls: ModelCall[], steps: Ran[]): void {
  const { request } = agent.memory;
  const ran = steps.filter(({ result }) => result.status !== 'unsent');
  for (const { step, result } of ran) request.chain.push(`${stepLabel(step)}, ${brief(step.input)}: ${result.status}`);
  keepLast(request.chain, CHAIN_LENGTH);
  checkRepairs(agent, calls, ran);
  if (ran.length > 0) checkStaleness(agent, ran);
}

function checkRepairs(agent: WorkingAgent, calls: ModelCall[], ran: Ran[]): void {
  const { request } = agent.memory;
  const counts = new Map(request.invalid);
  const invalid = new Set(calls.filter((call) => 'problem' in call).map(({ name }) => name));
  for (const { step, result } of ran) {
    if (result.status === 'failed' && result.problem.kind === 'invalid') invalid.add(ownName(step.tool));
  }
  for (const { name } of calls) if (!invalid.has(name)) counts.delete(name);
  for (const tool of invalid) {
    const count = (counts.get(tool) ?? 0) + 1;
    counts.set(tool, count);
    if (count > REPAIRS)
      throw trip(agent, 'repairs', `The model's call of ${tool} was still invalid after ${REPAIRS} repairs.`);
    if (count === REPAIRS) tellModel(agent, `If your next call of ${tool} is invalid too, the task is rolled back.`);
  }
  request.invalid = [...counts].slice(-CALLS_REMEMBERED);
}

/** Counts turns in a row that brought nothing new, which catches a cycle of any short length. */
function checkStaleness(agent: WorkingAgent, ran: Ran[]): void {
  const { request } = agent.memory;
  let stale = true;
  for (const { step, result } of ran) {
    const gave =
      result.status === 'done' ? canonical(result.output) : result.status === 'failed' ? result.problem.message : '';
    const hash = murmur(step.tool).hash(canonical(step.input)).hash(gave).result();
    if (request.recent.filter((earlier) => earlier.hash === hash).length < REPEATS_ALLOWED) stale = false;
    // After a write, reading the same thing again is a fair check.
    if (step.state === 'applied' || step.state === 'done') request.recent = request.recent.filter(({ read }) => !read);
    request.recent.push({ hash, read: effectOf(step) === 'read' });
  }
  keepLast(request.recent, CALLS_REMEMBERED);

  request.staleTurns = stale ? request.staleTurns + 1 : 0;
  if (request.staleTurns > STALE_TURNS_ALLOWED) {
    throw trip(agent, 'no_progress', 'The model kept making the same calls, with the same results.');
  }
  if (request.staleTurns === 1) {
    tellModel(agent, `${REPEATING_NOTICE} Do something else, or the task is rolled back.`);
  }
}
