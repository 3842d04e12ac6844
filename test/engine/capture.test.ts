import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { defineTool, Rejected } from 'backstitch';
import { z } from 'zod';
import { operator, questionOf, useEngine } from '../support/harness.js';
import { fault, gate, retry, targetOf, tools } from '../support/target.js';

const records = new Map();

/** Overwrites the task's one record with a name. */
const set = defineTool({
  input: z.object({ name: z.string() }),
  idempotent: true,
  retry,
  capture: ({ name }, call) => targetOf(call.taskId).handle(`read ${name}`, call, () => records.get(call.taskId)),
  execute: ({ name }, call) =>
    targetOf(call.taskId).handle(`+${name}`, call, () => void records.set(call.taskId, name)),
  compensate: ({ before }, { taskId }) => records.set(taskId, before),
});
const engine = useEngine({ tools: { ...tools, set, setIfApproved: { ...set, approval: true } } });

function taskOn(record) {
  const task = engine.newTask();
  records.set(task.id, record);
  return { ...task, record: () => records.get(task.id) };
}

test('the state is in history before the write is sent, and is not read again for a second attempt', async () => {
  const original = { since: new Date(0), total: 5n };
  const { start, handle, target, record } = taskOn(original);
  const held = gate(fault.loseReply);
  target.on('+a', held);
  await start('script', ['set a', 'set b', 'throw']);
  await held.reached;
  expect((await handle.status()).steps[0].before).toEqual(original);
  held.open();
  expect((await handle.result()).status).toBe('rolled_back');
  expect(record()).toEqual(original);
  expect(target.requestsFor('read a')).toHaveLength(1);
  expect(target.requestsFor('+a').map(({ before }) => before)).toEqual([original, original]);
});

test('a late rollback restores it, also where there was nothing', async () => {
  const { run, handle, record } = taskOn(undefined);
  await run('script', ['set a']);
  await engine.watched(await handle.rollback(operator)).result();
  expect(record()).toBeUndefined();
});

test('parallel writes to one record end at the original, however their answers are ordered', async () => {
  const { run, target, record } = taskOn('original');
  target.on('+a', async (land) => (land(), sleep(300)));
  target.on('read b', fault.landAfter(100));
  await run('script', [[['set a'], ['set b']], 'throw']);
  expect(record()).toBe('original');
});

test('it is read after the approval, so a change made during the wait survives a rollback', async () => {
  const { id, start, handle, record } = taskOn('original');
  await start('script', ['setIfApproved a', 'throw']);
  const question = await questionOf(handle);
  records.set(id, 'changed meanwhile');
  await handle.approve(question.id, operator);
  await handle.result();
  expect(record()).toBe('changed meanwhile');
});

test.each([
  ['keeps failing', fault.loseRequest, 'socket hang up'],
  ['refuses', () => Promise.reject(new Rejected('It is locked.')), 'It is locked.'],
  ['is too large to store', () => ({ id: 1, text: 'x'.repeat(300_000) }), 'could not be undone'],
])('if the capture %s, the write is not sent', async (_, theFault, message) => {
  const { run, target, record } = taskOn('original');
  target.always('read a', theFault);
  expect((await run('script', ['set a'])).reason.message).toContain(message);
  expect([record(), target.requestsFor('+a')]).toEqual(['original', []]);
});

test('a compensation that has gained a capture since the write escalates, and is not run without it', async () => {
  const { id, handle, record } = taskOn('original');
  const taskQueue = `${engine.taskQueue}-upgraded`;
  const old = await engine.startWorker({ taskQueue, tools: { set: { ...set, capture: undefined } } });
  await engine.temporal.workflow.execute('script', { workflowId: id, taskQueue, args: [{ input: ['set a'] }] });
  await old.shutdown();
  await engine.startWorker({ taskQueue, tools: { set } });
  const question = await questionOf(engine.watched(await handle.rollback(operator)));
  expect([question.problem.message, record()]).toEqual([expect.stringContaining('`before` is missing'), 'a']);
});
