import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { defineTool } from 'backstitch';
import { z } from 'zod';
import { LOCK_SIGNAL, lockId } from '../../dist/protocol/locks.js';
import { cliWith } from '../support/cli.js';
import { collect, eventually, historyText, operator, questionOf, stuckOf, useEngine } from '../support/harness.js';
import { fault, gate, tools } from '../support/target.js';

const balances = new Map();
const record = z.object({ record: z.string() });
const byRecord = ({ record }) => record;
const bank = {
  getBalance: defineTool({
    input: record,
    effect: 'read',
    locks: byRecord,
    execute: ({ record }) => balances.get(record),
  }),
  setBalance: defineTool({
    input: record.extend({ balance: z.number() }),
    locks: byRecord,
    capture: ({ record }) => balances.get(record),
    execute: ({ record, balance }) => void balances.set(record, balance),
    compensate: ({ input, before }) => balances.set(input.record, before),
  }),
};
const edit = { ...tools.keyed, locks: ({ name }) => name.split('+') };
const told = [];
const engine = useEngine({
  tools: {
    ...tools,
    ...bank,
    edit,
    editSoon: { ...edit, lockWait: 500 },
    muddled: { ...edit, locks: ({ tenant }) => `${tenant}/order` },
  },
  onQuestion: (notice) => told.push(notice),
});
const cli = cliWith({ TEMPORAL_TASK_QUEUE: engine.taskQueue });

const newResource = () => `order:${randomUUID()}`;
const isWaiting = ({ handle }) => eventually(async () => (await handle.status()).locks.find(({ holder }) => holder));

/** A task that has made the first moves, and stays in the next write until `open`. */
async function holding(first, then = []) {
  const task = engine.newTask();
  const pause = gate();
  task.target.on('+pause', pause);
  await task.start('script', [...first, 'keyed pause', ...then]);
  await pause.reached;
  return { ...task, open: pause.open };
}

async function waiting(moves) {
  const task = engine.newTask();
  await task.start('script', moves);
  return { ...task, lock: await isWaiting(task) };
}

const sentAt = ({ target }, operation) => target.requestsFor(operation)[0].at;

test('100 tasks on 5 records, on two workers and a third of them rolling back, end with the right values', async () => {
  const second = await engine.startWorker();
  const records = Array.from({ length: 5 }, newResource);
  for (const each of records) balances.set(each, 0);
  const plans = Array.from({ length: 100 }, (_, n) => ({
    records: records.filter((_, index) => index === n % 5 || (n % 4 === 0 && index === (n + 2) % 5)),
    amount: n + 1,
    fail: n % 3 === 0,
  }));
  const outcomes = await Promise.all(plans.map((input) => engine.tasks.run('addTo', { id: randomUUID(), input })));
  await second.shutdown();

  expect(outcomes.map(({ status }) => status)).toEqual(plans.map(({ fail }) => (fail ? 'rolled_back' : 'committed')));
  const due = (each) =>
    plans.reduce((sum, { records, amount, fail }) => sum + (records.includes(each) && !fail ? amount : 0), 0);
  expect(records.map((each) => balances.get(each))).toEqual(records.map(due));
}, 150_000);

test('tasks get a lock in the order in which they asked, only after the rollback, and show names the holder', async () => {
  const order = newResource();
  const holder = await holding([`edit ${order}`], ['throw']);
  const waiters = [];
  for (let n = 0; n < 3; n++) waiters.push(await waiting([`edit ${order}`]));
  expect((await cli('show', waiters[2].id)).out).toContain(`Waits for the lock of ${order}, held by task ${holder.id}`);
  expect((await holder.handle.status()).locks).toEqual([{ resource: order, state: 'held' }]);

  await waiters[1].handle.cancel();
  expect((await waiters[1].handle.result()).reason.kind).toBe('cancelled');
  holder.open();
  await waiters[2].handle.result();
  const times = [sentAt(holder, `-${order}`), sentAt(waiters[0], `+${order}`), sentAt(waiters[2], `+${order}`)];
  expect([times, waiters[1].target.effects]).toEqual([times.toSorted(), []]);
});

test('a wait is bounded, and the call then fails unsent, with no word of the holder', async () => {
  const order = newResource();
  const holder = await holding([`edit ${order}`]);
  const { run, target } = engine.newTask();
  const [failure] = (await run('script', [`try editSoon ${order}`])).output;
  expect([failure.code, failure.message.includes(holder.id), target.effects]).toEqual(['resource_locked', false, []]);
  holder.open();
  await holder.handle.result();
  expect((await engine.newTask().run('script', [`edit ${order}`])).status).toBe('committed');
});

test.each([2, 3])(
  'of %d tasks that wait for each other, the last to begin rolls back and the rest commit',
  async (count) => {
    const resources = Array.from({ length: count }, newResource);
    const tasks = [];
    for (const [n, own] of resources.entries())
      tasks.push(await holding([`edit ${own}`], [`edit ${resources[(n + 1) % count]}`]));
    for (const { open } of tasks) open();
    const outcomes = await Promise.all(tasks.map(({ handle }) => handle.result()));
    expect(outcomes.map(({ status, reason }) => reason?.kind ?? status)).toEqual([
      ...Array(count - 1).fill('committed'),
      'deadlock',
    ]);
    expect(tasks.at(-1).target.effects).toEqual([`+${resources.at(-1)}`, '+pause', '-pause', `-${resources.at(-1)}`]);
  },
);

test('what becomes of a holder that is stuck or terminated', async () => {
  // Side by side, since each has to outlast a lock's check of its holder.
  const escalated = async () => {
    const order = newResource();
    const { start, handle, target } = engine.newTask();
    target.on(`-${order}`, fault.reject);
    await start('script', [`edit ${order}`, 'throw']);
    const question = await questionOf(handle);
    const waiter = await waiting([`edit ${order}`]);
    await sleep(7000);
    expect(waiter.target.effects).toEqual([]);
    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect((await waiter.handle.result()).status).toBe('committed');
  };

  const terminated = async (settle, status, effects) => {
    const order = newResource();
    const holder = engine.newTask();
    await holder.start('script', [`edit ${order}`, 'sleep 600000']);
    await eventually(async () => (await holder.handle.status()).steps[0]?.state === 'applied');
    const waiter = await waiting([`edit ${order}`]);
    await holder.workflow.terminate();
    const notice = settle.length > 1 && (await eventually(() => told.find(({ taskId }) => taskId === holder.id)));
    if (notice) expect([notice.question.kind, waiter.target.effects]).toEqual(['interrupted', []]);
    await settle(holder, notice.question);
    expect((await waiter.handle.result()).status).toBe('committed');
    const settled = await holder.handle.status();
    engine.watched(engine.tasks.get(settled.workflowId));
    expect([settled.state, holder.target.effects.map(([sign]) => sign).join('')]).toEqual([status, effects]);
  };
  const answering = (action) => (holder, question) => holder.handle.resolve(question.id, { action, ...operator });
  const byCommand = async ({ id }, question) =>
    expect([question.kind, (await cli('rollback', id, '--yes', '--reason', 'why')).code]).toEqual(['interrupted', 0]);

  const timedOutAndRetried = async () => {
    const order = newResource();
    const { id, target } = engine.newTask();
    const options = {
      workflowId: id,
      taskQueue: engine.taskQueue,
      workflowRunTimeout: '4s',
      retry: { initialInterval: '1m' },
    };
    await engine.temporal.workflow.start('ignoresItsOutcome', {
      ...options,
      args: [[`edit ${order}`, 'sleep 600000']],
    });
    const { question, workflowId } = await eventually(async () => (await stuckOf(engine, id))[0]);
    await engine.tasks.get(workflowId).resolve(question.id, { action: 'rollback', ...operator });
    expect((await engine.newTask().run('script', [`edit ${order}`])).status).toBe('committed');
    expect(target.effects).toEqual([`+${order}`, `-${order}`]);
  };

  await Promise.all([
    timedOutAndRetried(),
    escalated(),
    terminated(answering('rollback'), 'rolled_back', '+-'),
    terminated(answering('leave'), 'partial', '+'),
    terminated(byCommand, 'rolled_back', '+-'),
    terminated(({ handle }) => handle.rollback(operator), 'rolled_back', '+-'),
  ]);
});

test("a terminated task's wait closes no circle", async () => {
  const [first, second] = [newResource(), newResource()];
  const gone = await holding([`edit ${first}`], [`edit ${second}`]);
  const other = await holding([`edit ${second}`], [`try editSoon ${first}`]);
  gone.open();
  await isWaiting(gone);
  await gone.workflow.terminate();
  other.open();
  expect((await other.handle.result()).output.at(-1).code).toBe('resource_locked');
  await engine.watched(await gone.handle.rollback(operator)).result();
});

test('a lock keeps its holder and its queue when it continues as new', async () => {
  const order = newResource();
  const holder = await holding([`edit ${order}`]);
  const waiter = await waiting([`edit ${order}`]);
  const lock = engine.temporal.workflow.getHandle(lockId(order));
  const { runId } = await lock.describe();
  const stranger = { began: { origin: { workflowId: 'stranger' } }, version: 0 };
  // Only until it is due: Temporal refuses a new run for as long as signals keep coming.
  const isDue = ({ runId: now, historyLength }) => now !== runId || historyLength > 2010;
  while (!isDue(await lock.describe())) {
    await Promise.all(Array.from({ length: 100 }, () => lock.signal(LOCK_SIGNAL.release, stranger)));
  }
  await eventually(async () => (await lock.describe()).runId !== runId);
  expect([(await isWaiting(waiter)).holder, waiter.target.effects]).toEqual([holder.id, []]);
  holder.open();
  expect((await waiter.handle.result()).status).toBe('committed');
});

test('a waiter that is terminated is passed over', async () => {
  const order = newResource();
  const holder = await holding([`edit ${order}`]);
  const [gone, next] = [await waiting([`edit ${order}`]), await waiting([`edit ${order}`])];
  await gone.workflow.terminate();
  holder.open();
  expect((await next.handle.wait({ timeout: 4000 })).state).toBe('committed');
});

test('a late rollback takes the locks again, and after a long wait asks an operator', async () => {
  const order = newResource();
  const early = engine.newTask();
  await early.run('script', [`editSoon ${order}`]);
  const holder = await holding([`edit ${order}`]);
  const rollback = engine.watched(await early.handle.rollback(operator));
  const question = await questionOf(rollback);
  expect([question.kind, (await rollback.status()).locks[0].holder, early.target.effects.length]).toEqual([
    'resource_locked',
    holder.id,
    1,
  ]);

  holder.open();
  await holder.handle.result();
  await rollback.resolve(question.id, { action: 'retry', ...operator });
  expect((await rollback.result()).status).toBe('rolled_back');
  expect((await engine.newTask().run('script', [`editSoon ${order}`])).status).toBe('committed');
});

test('a task that is reset to when it held a lock does not go on without it', async () => {
  const order = newResource();
  const { id, start, handle, target, workflow } = engine.newTask();
  await start('script', [`edit ${order}`, 'sleep 1000', `edit ${order}+${order}`]);
  await eventually(() => target.effects.length > 0);
  const timer = await eventually(async () =>
    (await workflow.fetchHistory()).events.findLast(
      (event) => event.timerStartedEventAttributes?.startToFireTimeout.seconds == 1,
    ),
  );
  target.on(`-${order}`, fault.reject);
  await handle.cancel();
  await handle.resolve((await questionOf(handle)).id, { action: 'leave', ...operator });
  await handle.result();
  const workflowTaskFinishEventId = timer.timerStartedEventAttributes.workflowTaskCompletedEventId;
  const reset = { namespace: engine.tasks.namespace, workflowExecution: { workflowId: id }, requestId: randomUUID() };
  await engine.temporal.workflowService.resetWorkflowExecution({ ...reset, workflowTaskFinishEventId });
  expect([(await handle.result()).status, target.effects]).toEqual(['partial', [`+${order}`]]);
});

test('a tool that names no resource pays nothing, one that names them badly is not run, and no lock is listed', async () => {
  const plain = engine.newTask();
  await plain.run('script', ['keyed a']);
  expect(await historyText(plain.workflow)).not.toMatch(/backstitch\.(un)?lock/);
  const { run, target } = engine.newTask();
  expect([(await run('script', ['muddled a'])).reason.message, target.effects]).toEqual([
    expect.stringContaining('`locks` failed'),
    [],
  ]);
  expect(await collect(engine.tasks.list({ name: 'backstitch.lock' }))).toEqual([]);
});
