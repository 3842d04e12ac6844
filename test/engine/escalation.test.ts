import { expect, test } from '@jest/globals';
import { RawValue } from '@temporalio/common';
import { eventually, operator, questionOf, statesOf, useEngine } from '../support/harness.js';
import { fault, gate } from '../support/target.js';

const engine = useEngine();

/** Three writes, of which the second cannot be undone. */
async function stuck(theFault = fault.unavailable) {
  const task = engine.newTask();
  task.target.always('-b', theFault);
  await task.start('script', ['keyed a', 'keyed b', 'keyed c', 'throw']);
  return { ...task, question: await questionOf(task.handle) };
}

const ignored = (id) => engine.logs.filter(({ workflowId, msg }) => workflowId === id && msg.startsWith('Ignored'));

test('a compensation that keeps failing escalates, and holds the rest of the rollback', async () => {
  const { id, target, handle, question, workflow } = await stuck();
  expect(question).toMatchObject({ kind: 'compensation_failed', step: 2, actions: ['retry', 'done', 'leave'] });
  expect(question.id).toContain(target.requestsFor('+b')[0].key);
  expect(target.requestsFor('-b')).toHaveLength(3);
  expect(target.effects).toEqual(['+a', '+b', '+c', '-c']);
  expect(await handle.status()).toMatchObject({ state: 'escalated', outcome: undefined });
  expect((await workflow.describe()).status.name).toBe('RUNNING');
  await eventually(() =>
    engine.logs.find((line) => line.task === id && line.level === 50 && line.question === question.id),
  );
});

test("the target's code reaches the operator, and a rejection is not retried", async () => {
  const { question, target } = await stuck(fault.reject);
  expect(question.problem).toMatchObject({ code: 'declined', message: 'The target said no.' });
  expect(target.requestsFor('-b')).toHaveLength(1);
});

test('a plain JSON signal retries under the same key, and is recorded with who and why', async () => {
  const { target, handle, question, workflow } = await stuck();
  target.on('-b');
  await workflow.signal('manualIntervention', { id: question.id, action: 'retry', ...operator });
  expect((await handle.result()).status).toBe('rolled_back');
  expect(target.effects).toEqual(['+a', '+b', '+c', '-c', '-b', '-a']);
  expect(new Set(target.requestsFor('-b').map(({ key }) => key)).size).toBe(1);
  expect((await handle.status()).decisions).toMatchObject([{ id: question.id, step: 2, action: 'retry', ...operator }]);
});

test('"done" goes on without sending it again', async () => {
  const { target, handle, question } = await stuck();
  await handle.resolve(question.id, { action: 'done', ...operator });
  expect((await handle.status()).questions).toEqual([]);
  expect((await handle.result()).status).toBe('rolled_back');
  expect(target.requestsFor('-b')).toHaveLength(3);
  expect(target.effects).toEqual(['+a', '+b', '+c', '-c', '-a']);
});

test('"leave" undoes the rest, and the outcome is partial and lists the leftover', async () => {
  const { target, handle, question, workflow } = await stuck();
  await handle.resolve(question.id, { action: 'leave', ...operator });
  expect(await handle.result()).toMatchObject({ status: 'partial', leftovers: [{ step: 2, tool: 'keyed' }] });
  expect(target.effects).toEqual(['+a', '+b', '+c', '-c', '-a']);
  expect(await statesOf(handle)).toEqual(['undone', 'left', 'undone']);
  expect((await workflow.describe()).status.name).toBe('FAILED');
});

test('a decision is used once: a retry that fails again needs a new one', async () => {
  const { id, handle, question, workflow } = await stuck();
  await handle.resolve(question.id, { action: 'retry', ...operator });
  const second = await questionOf(handle);
  expect(second.id).not.toBe(question.id);
  await workflow.signal('manualIntervention', { id: question.id, action: 'leave', ...operator });
  await eventually(() => ignored(id).length === 1);
  await expect(handle.resolve(question.id, { action: 'leave', ...operator })).rejects.toMatchObject({
    name: 'DecisionRefused',
    message: expect.stringContaining('already answered: retry, by on-call'),
  });
  expect((await handle.status()).questions).toEqual([second]);
});

test('a decision sent before its escalation is not kept for it', async () => {
  const { start, target, handle, workflow, id } = engine.newTask();
  const slowUndo = gate(fault.reject);
  target.on('-a', slowUndo);
  await start('script', ['keyed a', 'throw']);
  await slowUndo.reached;
  const foreseen = `${target.requests[0].key}.1`;
  await workflow.signal('manualIntervention', { id: foreseen, action: 'leave', ...operator });
  await eventually(() => ignored(id).length === 1);
  slowUndo.open();
  expect((await questionOf(handle)).id).toBe(foreseen);
  expect((await handle.status()).decisions).toEqual([]);
});

test('malformed decisions change nothing, and the task can still be resolved', async () => {
  const { id, target, handle, question, workflow } = await stuck();
  const good = { id: question.id, action: 'done', ...operator };
  const notJson = { metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{"id": ') };
  const malformed = [
    undefined,
    null,
    'retry',
    [good],
    JSON.stringify(good),
    RawValue.fromPayload(notJson),
    { ...good, id: undefined },
    { ...good, id: '__proto__' },
    { ...good, action: 'Done' },
    { ...good, action: 'approve' },
    { ...good, by: ' ' },
    { ...good, reason: undefined },
    { ...good, ouptut: 1 },
    { ...good, action: 'retry', output: 1 },
    { ...good, output: { $value: 'broken' } },
    { ...good, output: 'x'.repeat(300_000) },
  ];
  for (const decision of malformed) await workflow.signal('manualIntervention', decision);
  await eventually(() => ignored(id).length === malformed.length);
  expect(await handle.status()).toMatchObject({ state: 'escalated', decisions: [], error: undefined });
  await expect(handle.resolve(question.id, { ...operator, action: 'applied' })).rejects.toThrow(
    'one of: retry, done, leave',
  );
  await handle.resolve(question.id, { action: 'done', ...operator });
  await handle.result();
  expect(target.effects).toEqual(['+a', '+b', '+c', '-c', '-a']);
  await expect(handle.resolve(question.id, { action: 'done', ...operator })).rejects.toThrow(
    'It has ended: rolled_back',
  );
});

test('a cancellation that times out is not counted as undone because the booking can be looked up', async () => {
  const { start, target, handle } = engine.newTask();
  target.on('-a', () => new Promise(() => {}));
  await start('script', ['lookedUp a', 'throw']);
  expect(await questionOf(handle)).toMatchObject({
    kind: 'compensation_failed',
    message: expect.stringContaining('may or may not'),
  });
  expect(target.requests.map(({ operation }) => operation)).toEqual(['+a', '-a']);
  expect(target.effects).toEqual(['+a']);
});

test.each(['keyed', 'lookedUpBothWays'])(
  'a compensation of %s whose reply is lost is settled like a write',
  async (tool) => {
    const { run, target } = engine.newTask();
    target.on('-a', fault.loseReply);
    expect((await run('script', [`${tool} a`, 'throw'])).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '-a']);
  },
);

test('a decision that no worker confirms is said to be stored, and is used once a worker is back', async () => {
  const taskQueue = `${engine.taskQueue}-away`;
  const worker = await engine.startWorker({ taskQueue });
  const { id, handle, target } = engine.newTask();
  await engine.temporal.workflow.start('script', {
    workflowId: id,
    taskQueue,
    args: [{ input: ['emailIfApproved m'] }],
  });
  const question = await questionOf(handle);
  await worker.shutdown();
  await expect(handle.approve(question.id, operator)).rejects.toMatchObject({ name: 'DecisionPending' });
  await engine.startWorker({ taskQueue });
  expect([(await handle.result()).status, target.effects]).toEqual(['committed', ['+m']]);
});
