// One table of cases, run on the simulator and on a real server, so that the two cannot drift apart.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { simulate } from 'backstitch/testing';
import { useEngine } from '../support/harness.js';
import { answerTruly } from '../support/operator.js';
import { BRIEF, remoteDefinitions } from '../support/remote-tools.js';
import { useServer } from '../support/serve.js';
import { startWorkerProcess } from '../support/worker-processes.js';
import { script } from '../support/workflows.js';

// k has keys, l a look-up, u is an upsert, b is blind, m an email that an agent needs approval for, and n one without.
const TOOLS = { k: 'keyedBriefly', l: 'lookedUp', u: 'upsert', b: 'blind', m: 'email', n: 'emailUnasked' };

/** The work, its faults, and then the outcome, the effects at the target and the questions. */
const CASES = [
  ['saga k l u b m', [], 'committed: +k +l +u +b +m'],
  ['saga m k l u b throw', [], 'error: +k +l +u +b -b -u -l -k'],
  ['saga k l', ['l: refused'], 'step_failed: +k -k'],
  ['saga k b', ['b: unavailable'], 'committed: +k +b'],
  ['saga k b', ['b: outage'], 'step_failed: +k -k'],
  ['saga k', ['k: reply lost', 'k, attempt 2: refused'], 'committed: +k'],
  ['saga k throw', ['k: landed late', 'undo k: delivered twice'], 'error: +k -k'],
  ['saga l throw', ['l: reply lost', 'undo l: request lost'], 'error: +l -l'],
  ['saga l k', ['l: landed late'], 'committed: +l +k'],
  ['saga l', ['l: reply lost', 'look up l: outage'], 'committed: +l, unknown_outcome'],
  ['saga u throw', ['u: landed late'], 'error: +u +u -u'],
  ['saga k b', ['b: landed late'], 'committed: +k +b, unknown_outcome'],
  ['saga k b', ['b: request lost'], 'step_failed: +k -k, unknown_outcome'],
  ['saga k l throw', ['undo l: outage'], 'error: +k +l -l -k, compensation_failed'],
  ['saga k b throw', ['undo b: reply lost'], 'error: +k +b -b -k, compensation_failed'],
  ['saga k l b', ['l: cancel', 'undo k: cancel'], 'cancelled: +k +l -l -k'],
  ['saga k b', ['b: reply lost', 'b: cancel'], 'cancelled: +k +b -b -k, unknown_outcome'],
  ['saga k m n', ['n: refused'], 'committed: +k +m +n, past_no_return'],
  ['saga k m', ['m: cancel'], 'committed: +k +m'],
  ['agent m k', [], 'committed: +k +m, approval'],
  ['agent k l', ['turn 2: cancel'], 'cancelled: +k +l -l -k'],
  ['agent k', ['turn 2: cancel'], 'cancelled: +k -k'],
  ['agent n k', ['turn 3: cancel'], 'cancelled: +k -k'],
];

const CRASHES = [
  ['saga k l throw', ['l: crash before', 'undo k: crash after'], 'error: +k +l -l -k'],
  ['agent k l', ['turn 2: crash after', 'l: crash after'], "committed: +k +l'"],
];

const engine = useEngine({}, { worker: false });
const runs = new Map();
const workers = [];
const startWorker = () => startWorkerProcess(workers, { TEMPORAL_TASK_QUEUE: engine.taskQueue, TARGET_URL: world.url });

/** The targets and the model. On a real server, the faults happen here. */
const world = useServer(async ({ url, headers, body, reply, socket }) => {
  const run = runs.get(body.taskId);
  const call = { key: body.key ?? headers['idempotency-key'] };
  const tool = `${body.operation?.[0] === '-' ? 'undo ' : ''}${body.operation?.[1]}`;
  const operation = { '/write': tool, '/look-up': `look up ${tool}`, '/turn': `turn ${body.turn + 1}` }[url];
  const count = (run.counts[operation] = (run.counts[operation] ?? 0) + 1);
  const strikes = (kind) => run.faults.includes(`${operation}${count > 1 ? `, attempt ${count}` : ''}: ${kind}`);
  const land = () => {
    if (url === '/look-up') return run.target.lookUp(body.operation, call);
    if (url === '/write') return run.target.write(body.operation, call, body);
    // A model that is asked again says something else.
    const name = run.names[body.turn];
    return { reply: name ? { tool: TOOLS[name], args: { name: name + "'".repeat(count - 1) } } : 'Done.' };
  };

  if (strikes('cancel')) await run.handle.cancel();
  if (strikes('outage')) run.outages.add(operation);
  if (strikes('unavailable') || run.outages.has(operation)) return reply(503, {}, { 'retry-after': '0' });
  if (strikes('refused')) return reply(402, {});
  if (strikes('request lost')) return;
  if (strikes('landed late')) await sleep(BRIEF.timeout + 100);
  if (strikes('delivered twice')) land();
  const result = strikes('crash before') || land();
  if (strikes('crash before') || strikes('crash after')) return workers.at(-1).end('SIGKILL').then(startWorker);
  return strikes('reply lost') ? socket.destroy() : reply(200, result);
});
const { tools, puppet } = remoteDefinitions(() => world.url);

const hosts = {
  async 'the simulator'({ id, moves }, faults) {
    const named = faults.map((fault) => fault.replace(/\b[klubmn]\b/, (name) => TOOLS[name]));
    const scenario = moves ? { saga: script, tools, input: moves } : { agent: puppet, input: id };
    return simulate({ id, ...scenario }, { faults: named });
  },

  async 'a real server'({ id, moves, start, handle, target }, faults) {
    const run = Object.assign(runs.get(id), { faults });
    await (moves ? start('script', moves) : start('puppet', id));
    for (const questions = []; ;) {
      const { outcome, questions: open } = await handle.wait();
      if (outcome) return { outcome, questions };
      questions.push(open[0]);
      run.outages.clear();
      await answerTruly(handle, open[0], target.effects);
    }
  },
};

beforeAll(startWorker);
afterAll(() => Promise.all(workers.map((worker) => worker.end('SIGKILL'))));

describe.each(Object.keys(hosts))('on %s', (host) => {
  async function play(work, faults, expected) {
    const [kind, ...names] = work.split(' ');
    const moves = kind === 'saga' && names.map((name) => (TOOLS[name] ? `${TOOLS[name]} ${name}` : name));
    const task = { ...engine.newTask(), moves };
    runs.set(task.id, { ...task, names, faults: [], counts: {}, outages: new Set() });

    const { outcome, questions } = await hosts[host](task, faults);
    const ending = `${outcome.status === 'rolled_back' ? outcome.reason.kind : outcome.status}:`;
    const told = [[ending, ...task.target.effects].join(' '), ...questions.map(({ kind }) => kind)];
    expect(told.join(', ')).toBe(expected);
  }

  describe('side by side', () => test.concurrent.each(CASES)('%s with %j ends as %s', play));
  describe('one at a time', () => test.each(CRASHES)('%s with %j ends as %s', play));
});
