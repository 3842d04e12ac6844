import { describe, expect, test } from '@jest/globals';
import { defineAgent, defineTool, RecordChanged } from 'backstitch';
import { z } from 'zod';
import { eventually, operator, questionOf, runCount, statesOf, useEngine } from '../support/harness.js';
import { call, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, gate, SETTLED_AFTER, targetOf, tools } from '../support/target.js';

const records = new Map();
const rename = defineTool({
  input: z.object({ name: z.string() }),
  execute: ({ name }, { taskId }) => ({ before: records.get(taskId), ...(records.set(taskId, name) && {}) }),
  compensate({ input, output }, { taskId, overwrite }) {
    if (records.get(taskId) !== input.name && !overwrite) throw new RecordChanged(`It is now ${records.get(taskId)}.`);
    records.set(taskId, output.before);
  },
});
const large = {
  ...tools.keyed,
  execute: async (input, call) => ({ ...(await tools.keyed.execute(input, call)), file: 'x'.repeat(200_000) }),
};
const sendOnce = { ...tools.keyedBriefly, effect: 'irreversible', compensate: undefined };
const logIn = defineTool({
  input: z.object({ password: z.string() }),
  effect: 'read',
  execute: () => ({ token: 't0ken-1' }),
});

const engine = useEngine({
  tools: { ...tools, rename, large, sendOnce, logIn },
  agents: [defineAgent({ name: 'plain', model: modelFor, tools, limits: { turns: 300 } })],
});
const scripted = scriptedTasks(engine);
const brief = (steps) => steps.map(({ input }) => input.name);

async function rollBack(handle, more) {
  return engine.watched(await handle.rollback({ ...operator, ...more }));
}

/** Terminates a task while the request for `operation` is on its way. `landed` says whether it had arrived. */
async function terminatedAt(operation, landed, moves) {
  const task = engine.newTask();
  const silence = gate();
  task.target.on(operation, (land) => (landed && land(), silence()));
  await task.start('script', moves);
  await silence.reached;
  await task.workflow.terminate();
  return task;
}

describe('a task that has committed', () => {
  test('is previewed, undone in reverse under its own keys, and reports that from then on', async () => {
    const { run, handle, target, start, id } = engine.newTask();
    const moves = ['keyed a', 'search x', 'note n', 'blind b'];
    await run('script', moves);
    const plan = await handle.previewRollback();
    expect([plan.state, brief(plan.undo), brief(plan.kept)]).toEqual(['possible', ['b', 'a'], ['n']]);
    expect(target.effects).toEqual(['+a', '+n', '+b']);

    const outcome = await (await rollBack(handle)).result();
    expect(outcome).toMatchObject({ status: 'rolled_back', kept: [{ step: 3 }], reason: { kind: 'requested' } });
    expect(outcome.reason.message).toBe('on-call asked for a rollback: checked the target');
    expect(target.effects).toEqual(['+a', '+n', '+b', '-b', '-a']);
    expect(target.requestsFor('-a')[0]).toMatchObject({ taskId: id, forwardKey: target.requests[0].key });

    expect(await handle.result()).toEqual(outcome);
    expect(await (await start('script', moves)).result()).toEqual(outcome);
    expect(await engine.tasks.run('script', { id, input: moves })).toEqual(outcome);
    expect(await handle.wait()).toMatchObject({ id, state: 'rolled_back', outcome });
    expect(await statesOf(handle)).toEqual(['undone', 'applied', 'undone']);
  });

  test('is undone once, whoever asks and however often', async () => {
    const { run, handle, target } = engine.newTask();
    await run('script', ['blind a', 'blind b']);
    const rollbacks = await Promise.all(Array.from({ length: 8 }, () => rollBack(handle)));
    await Promise.all(rollbacks.map((rollback) => rollback.result()));
    rollbacks.push(await handle.rollback(operator), await rollbacks[0].rollback(operator));
    expect(new Set(rollbacks.map(({ id }) => id)).size).toBe(1);
    expect((await handle.previewRollback()).state).toBe('done');

    // Nor does a copy of its workflow under another id do anything.
    const [started] = (await engine.temporal.workflow.getHandle(rollbacks[0].id).fetchHistory()).events;
    const argument = JSON.parse(Buffer.from(started.workflowExecutionStartedEventAttributes.input.payloads[0].data));
    const copy = engine.newTask();
    await copy.startWorkflow('backstitch.rollback', argument);
    await expect(copy.handle.result()).rejects.toThrow('Another rollback has this task');
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('with an email that has gone out is previewed so, and ends as partial', async () => {
    const { run, handle, target } = engine.newTask();
    await run('script', ['keyed a', 'email m']);
    expect(brief((await handle.previewRollback()).irreversible)).toEqual(['m']);
    expect(await (await rollBack(handle)).result()).toMatchObject({ status: 'partial', leftovers: [{ step: 2 }] });
    expect([(await handle.previewRollback()).state, target.effects]).toEqual(['done', ['+a', '+m', '-a']]);
  });

  test("escalates like any other, and takes its answer under the task's own id", async () => {
    const { run, handle, target } = engine.newTask();
    await run('script', ['keyed a', 'keyed b']);
    target.on('-b', fault.reject);
    await rollBack(handle);
    const result = handle.result();
    const question = await questionOf(handle);
    expect(await handle.status()).toMatchObject({ state: 'escalated', outcome: undefined });
    await expect(handle.resolve(question.id, { ...operator, action: 'applied' })).rejects.toThrow('must be one of');
    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect([(await result).status, target.effects]).toEqual(['rolled_back', ['+a', '+b', '-b', '-a']]);
  });

  test('is undone from its last run after continue-as-new', async () => {
    const reads = Array.from({ length: 201 }, (_, n) => call('search', `${n}`));
    const { id, run, handle, target } = scripted(call('keyed', 'a'), ...reads, call('keyed', 'b'), 'Done.');
    await run();
    expect(await runCount(engine.temporal, id)).toBe(2);
    await (await rollBack(handle)).result();
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('is undone although its ledger is larger than any payload', async () => {
    const { run, handle, target } = engine.newTask();
    const names = Array.from({ length: 25 }, (_, n) => `${n}`);
    await run('calls', { calls: names.map((name) => ['large', { name }]), read: [] });
    await (await rollBack(handle)).result();
    expect(target.effects.slice(25)).toEqual(names.map((name) => `-${name}`).reverse());
    expect(target.requestsFor('-0')[0].subject.output.file).toHaveLength(200_000);
  });
});

describe('a task that was interrupted', () => {
  const cases = ['keyedBriefly', 'lookedUpBothWays'].flatMap((tool) => [
    [tool, '+b', true, '+a +b -b -a'],
    [tool, '+b', false, tool === 'keyedBriefly' ? '+a +b -b -a' : '+a -a'],
    [tool, '-b', true, '+a +b -b -a'],
    [tool, '-b', false, '+a +b -b -a'],
  ]);
  test.concurrent.each(cases)(
    'with %s %s on its way (landed: %s) ends with %s',
    async (tool, operation, landed, effects) => {
      const { handle, target } = await terminatedAt(operation, landed, ['keyed a', 'email m', `${tool} b`, 'throw']);
      expect(brief((await handle.previewRollback())[operation === '+b' ? 'settle' : 'undo'])).toContain('b');
      expect(await (await rollBack(handle)).result()).toMatchObject({ status: 'rolled_back', unsent: [{ step: 2 }] });
      expect([target.effects.join(' '), (await handle.result()).status]).toEqual([effects, 'rolled_back']);
    },
  );

  test.concurrent.each([
    ['blind b', '+b', 'unknown_outcome'],
    ['blind b', '-b', 'compensation_failed'],
    ['sendOnce b', '+b', 'unknown_outcome'],
  ])('with "%s" %s on its way does not send that again, and asks', async (move, operation, kind) => {
    const moves = ['keyed a', move, ...(operation === '-b' ? ['throw'] : [])];
    const { handle, target } = await terminatedAt(operation, false, moves);
    await rollBack(handle);
    const question = await questionOf(handle);
    expect(question).toMatchObject({ kind, step: 2 });
    expect(question.askedAt - target.requestsFor(operation)[0].at).toBeGreaterThan(SETTLED_AFTER - 100);
    expect(target.requestsFor(operation)).toHaveLength(1);
  });

  test('by a server timeout is undone', async () => {
    const { id, handle, target } = engine.newTask();
    const args = [{ input: ['keyed a', 'wait 600000'] }];
    await engine.temporal.workflow.start('script', {
      workflowId: id,
      taskQueue: engine.taskQueue,
      args,
      workflowRunTimeout: 3000,
    });
    await expect(handle.result()).rejects.toThrow(new RegExp(`hit a server timeout.*backstitch rollback ${id}`));
    expect([(await (await rollBack(handle)).result()).status, target.effects]).toEqual(['rolled_back', ['+a', '-a']]);
  });

  test('and whose rollback is terminated too goes on from where that stood', async () => {
    const { run, handle, target } = engine.newTask();
    await run('script', ['blind a', 'blind b', 'blind c']);
    target.on('-b', fault.reject);
    const first = await rollBack(handle);
    const stale = await questionOf(handle);
    await engine.temporal.workflow.getHandle(first.id).terminate();
    await expect(handle.result()).rejects.toThrow('blind, step 1; blind, step 2.');
    expect(brief((await handle.previewRollback()).undo)).toEqual(['b', 'a']);

    target.on('-b', fault.reject);
    await rollBack(handle);
    const fresh = await questionOf(handle);
    expect(fresh.id).not.toBe(stale.id);
    await handle.resolve(fresh.id, { action: 'retry', ...operator });
    expect((await first.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '+b', '+c', '-c', '-b', '-a']);
  });
});

test('a task that is running is refused, and one that rolled back by itself is left alone', async () => {
  const { start, handle, target, id } = engine.newTask();
  await start('script', ['keyed a', 'wait 600000']);
  await eventually(() => target.effects.length === 1);
  await expect(handle.rollback(operator)).rejects.toMatchObject({
    name: 'RollbackRefused',
    message: expect.stringContaining('Cancel it'),
  });
  await expect(handle.rollback({ by: 'me' })).rejects.toThrow('needs "reason"');
  await handle.cancel();
  await handle.result();
  expect([(await handle.rollback(operator)).id, target.effects]).toEqual([id, ['+a', '-a']]);
});

test('one request of a conversation is undone alone, and the model hears of it', async () => {
  const { send, handle, target, scenes } = scripted(call('keyed', 'a'), 'Done.', call('keyed', 'b'), 'Done.', 'Hello.');
  await send('Book a.');
  await send('Book b.');
  await expect(handle.rollback(operator)).rejects.toThrow(/Name the request by the id.*The latest: m2, m1/);
  await expect(handle.rollback({ ...operator, request: 'm9' })).rejects.toThrow('no single request "m9"');
  await (await rollBack(handle, { request: 'm1' })).result();
  expect(target.effects).toEqual(['+a', '+b', '-a']);
  expect((await handle.statuses()).map(({ request, state }) => `${request} ${state}`)).toEqual([
    'm1 rolled_back',
    'm2 committed',
  ]);
  await send('Hi.');
  expect(scenes.at(-1).notices.join()).toContain('rolled back the earlier request "Book a."');
});

test("one saga of the user's own workflow is undone alone", async () => {
  const { startWorkflow, handle, target } = engine.newTask();
  await (await startWorkflow('severalSagas', [['keyed a'], ['keyed b'], ['keyed c', 'throw']])).result();
  await (await rollBack(handle, { request: 2 })).result();
  expect((await (await rollBack(handle, { request: 3 })).result()).reason.kind).toBe('error');
  expect(target.effects).toEqual(['+a', '+b', '+c', '-c', '-b']);
});

test.each([
  ['leave', 'partial', 'theirs'],
  ['overwrite', 'rolled_back', 'original'],
])('a record that someone has changed since is not touched, and "%s" ends as %s', async (action, status, value) => {
  const { id, run, handle } = engine.newTask();
  records.set(id, 'original');
  await run('script', ['keyed a', 'rename ours']);
  records.set(id, 'theirs');
  await rollBack(handle);
  const question = await questionOf(handle);
  expect(question).toMatchObject({ kind: 'record_changed', problem: { message: 'It is now theirs.' } });
  expect([question.safeRetry, records.get(id), targetOf(id).effects]).toEqual([undefined, 'theirs', ['+a']]);
  await handle.resolve(question.id, { action, ...operator });
  expect([(await handle.result()).status, records.get(id), targetOf(id).effects]).toEqual([
    status,
    value,
    ['+a', '-a'],
  ]);
});

test("a saga from before the workflow's own continue-as-new is named by its run", async () => {
  const { startWorkflow, handle, target } = engine.newTask();
  const workflow = await startWorkflow('onePerRun', [['keyed a'], ['keyed b']]);
  await workflow.result();
  await (await rollBack(handle, { request: `${workflow.firstExecutionRunId}/1` })).result();
  expect(target.effects).toEqual(['+a', '+b', '-a']);
});

test('what an operator left in one late rollback is not undone by the next', async () => {
  const { run, handle, target } = engine.newTask();
  await run('script', ['keyed a', 'keyed b']);
  target.on('-b', fault.reject).on('-a', fault.reject);
  const first = await rollBack(handle);
  await handle.resolve((await questionOf(handle)).id, { action: 'leave', ...operator });
  await questionOf(handle);
  await engine.temporal.workflow.getHandle(first.id).terminate();
  expect(brief((await handle.previewRollback()).undo)).toEqual(['a']);
  expect([(await (await rollBack(handle)).result()).status, target.effects]).toEqual(['partial', ['+a', '+b', '-a']]);
});

test('a secret that only a read has seen stays hidden, also after a takeover', async () => {
  const { run, handle } = engine.newTask();
  await run('calls', {
    calls: [
      ['logIn', { password: 'hunter2222' }],
      ['keyed', { name: 'hunter2222 Bearer t0ken-1' }],
    ],
  });
  const shown = async () => (await handle.status({ redacted: true })).steps.at(-1).input.name;
  expect(await shown()).toBe('[redacted] Bearer [redacted]');
  await (await rollBack(handle)).result();
  expect(await shown()).toBe('[redacted] Bearer [redacted]');
});

test("a conversation that outlasts its rollback's retention does not have the request undone again", async () => {
  const { send, handle, target, workflow } = scripted(call('blind', 'a'), 'Done.');
  await send('Book a.');
  const rollback = await handle.rollback({ ...operator, request: 'm1' });
  await rollback.result();

  // The server takes 30 seconds to delete a workflow, so the mark is made to name one that is not there.
  const { events } = await workflow.fetchHistory();
  const signals = events.flatMap((event) => event.workflowExecutionSignaledEventAttributes ?? []);
  const { input } = signals.find(({ signalName }) => signalName === 'backstitch.rolledBack');
  const mark = JSON.parse(Buffer.from(input.payloads[0].data));
  expect(mark.firstRunId).toBe((await rollback.status()).runId);
  await workflow.signal('backstitch.rolledBack', { ...mark, firstRunId: 'expired' });

  await expect(handle.rollback({ ...operator, request: 'm1' })).rejects.toThrow('has had a late rollback');
  expect(await handle.status()).toMatchObject({ outcome: undefined, error: expect.stringContaining('late rollback') });
  expect(target.effects).toEqual(['+a', '-a']);
});
