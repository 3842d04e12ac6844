import { hashOf } from '../keys.js';
import { canonical } from '../readable.js';
import { ownName, stands } from '../scope.js';
import type { Step } from '../step.js';
import { stepLabel } from '../text.js';
import { decode, encode } from '../values.js';
import { keepLast, type Memory } from './memory.js';
import { lineOf, type WorkingAgent } from './working-agent.js';
import type { Ran } from './turns.js';
import { describeWrite } from './writes.js';

/** The code of a write that is refused because an earlier one stands. */
export const REPEAT = 'repeat';

const EARLIER_WRITES_KEPT = 200;
const REFUSALS_KEPT = 50;

interface Hashes {
  /** Equal for calls that mean the same. */
  call: string;
  /** Equal for calls about the same business object. Absent if the tool declares none. */
  identity?: string;
}

const known = new WeakMap<Step, Hashes>();

const toolOf = ({ tool, policy }: Step) => policy?.sameAs ?? tool;

function hashesOf(step: Step): Hashes {
  let hashes = known.get(step);
  if (!hashes) {
    const { identity, wording = [] } = step.policy ?? {};
    const fields = Object.entries(decode(step.input) as object);
    const hash = (test: (name: string) => boolean) =>
      hashOf(toolOf(step) + canonical(encode(Object.fromEntries(fields.filter(([name]) => test(name))))));
    // With none of its fields given, an identity would make all such calls one.
    const identified = fields.some(
      ([name, value]) => identity?.includes(name) && value !== undefined && value !== null,
    );
    hashes = identified
      ? { call: hash((name) => !wording.includes(name)), identity: hash((name) => identity?.includes(name) ?? false) }
      : { call: hashOf(toolOf(step) + canonical(step.input)) };
    known.set(step, hashes);
  }
  return hashes;
}

export const callHash = (step: Step): string => hashesOf(step).call;

/** What a write is about: its business object, or else the whole call. */
export const subjectOf = (step: Step): string => hashesOf(step).identity ?? callHash(step);

/** For a write that repeats one that stands: the earlier result, or why it is refused. Undefined lets it run. */
export function screenRepeat(agent: WorkingAgent, step: Step): Ran | string | undefined {
  const { task, memory } = agent;
  const { call, identity } = hashesOf(step);
  const earlier = task.ledger.steps.findLast(
    (each) =>
      toolOf(each) === toolOf(step) &&
      ['applied', 'held', 'done'].includes(each.state) &&
      (identity ? hashesOf(each).identity === identity : callHash(each) === call) &&
      stands(task.ledger, each),
  );

  if (earlier && identity) {
    if (callHash(earlier) !== call) {
      return `it conflicts with ${describeWrite(earlier)}, which has the same ${step.policy?.identity?.join(' and ')}. Undo that first to change it.`;
    }
    return {
      step: earlier,
      result:
        earlier.state === 'held'
          ? { status: 'queued' }
          : { status: 'done', output: earlier.output, notes: earlier.notes },
    };
  }

  // What became of an earlier request's write since is not known, so there the model has to say.
  const before = lineOf(agent)
    .flatMap((each) => each.memory.earlierWrites)
    .findLast(({ hashes }) => hashes.includes(identity ?? call));
  const twin = earlier ? stepLabel(earlier) : before && `${before.label}, of an earlier request`;
  if (!twin) return undefined;
  const { repeats } = memory.request;
  const refusal = repeats.findIndex(({ hash }) => hash === call);
  if (refusal >= 0 && repeats.splice(refusal, 1)[0]?.confirmed) return undefined;
  repeats.push({ tool: ownName(step.tool), hash: call });
  keepLast(repeats, REFUSALS_KEPT);
  return `it repeats ${twin}, which stands. If you mean to do it a second time, call confirm_repeat and then make this call again.`;
}

export function rememberWrites(memory: Memory, steps: Step[]): void {
  for (const step of steps.slice(-EARLIER_WRITES_KEPT)) {
    const { call, identity } = hashesOf(step);
    memory.earlierWrites.push({ hashes: identity ? [call, identity] : [call], label: describeWrite(step) });
  }
  keepLast(memory.earlierWrites, EARLIER_WRITES_KEPT);
}
