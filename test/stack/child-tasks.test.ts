import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';
import { eventually, questionOf, useEngine } from '../support/harness.js';
import { abort, call, finish } from '../support/scripts.js';
import { tools } from '../support/target.js';

const agent = (name, replies, rest) => defineAgent({ name, model: scriptedModel(replies), tools, ...rest });
const engine = useEngine({
  agents: [
    agent('booker', [call('keyed', 'a'), finish({ seats: 2 })], { output: z.object({ seats: z.number() }) }),
    agent('quitter', [call('keyed', 'a'), abort]),
    agent('sender', [call('keyed', 'a'), call('email', 'm'), 'Sent.']),
  ],
});

function family() {
  const parent = engine.newTask();
  return { parent, child: engine.newTask(`${parent.id}-child`) };
}

test("a parent gets its child's output, or its rollback as TaskFailed", async () => {
  const [booked, quit] = [family(), family()];
  await booked.parent.startWorkflow('awaitsChild', 'booker', 'Go.');
  await quit.parent.startWorkflow('awaitsChild', 'quitter', 'Go.');
  expect(await booked.parent.workflow.result()).toEqual({ seats: 2 });
  await expect(booked.parent.handle.status()).rejects.toThrow(`Its child tasks: ${booked.child.id}`);
  expect(await quit.parent.workflow.result()).toBe('rolled_back: aborted');
  expect([booked.child.target.effects, quit.child.target.effects]).toEqual([['+a'], ['+a', '-a']]);
});

const signal = (workflow) => workflow.signal('go');
test.each([
  ['returns', 'sender', 'Go.', false, signal],
  ['is terminated', 'sender', 'Go.', false, (workflow) => workflow.terminate()],
  ['started it with executeChild and no close policy', 'sender', 'Go.', true, signal],
  ['started a saga in that way', 'script', ['keyed a', 'emailIfApproved m'], true, signal],
])('a child rolls back when its parent %s', async (_, name, input, plainly, close) => {
  const { parent, child } = family();
  await parent.startWorkflow('leavesChild', name, input, { plainly });
  await eventually(() => child.target.effects.length > 0);
  await questionOf(child.handle);
  await close(parent.workflow);
  expect(await child.handle.result()).toMatchObject({ status: 'rolled_back', reason: { kind: 'cancelled' } });
  expect(child.target.effects).toEqual(['+a', '-a']);
});

test('a cancelled parent ends only once its child has rolled back', async () => {
  const { parent, child } = family();
  await parent.startWorkflow('awaitsChild', 'sender', 'Go.');
  await eventually(() => child.target.effects.length > 0);
  await parent.workflow.cancel();
  await expect(parent.workflow.result()).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
  expect(child.target.effects).toEqual(['+a', '-a']);
});

test("a parent that runs again does not make its child's writes again", async () => {
  const { parent, child } = family();
  await (await parent.startWorkflow('awaitsChild', 'booker', 'Go.')).result();
  await expect((await parent.startWorkflow('awaitsChild', 'booker', 'Go.')).result()).rejects.toMatchObject({
    cause: { message: expect.stringContaining('already started') },
  });
  expect(child.target.effects).toEqual(['+a']);
});

test('saga code cannot start a child task, which its rollback would not undo', async () => {
  const { parent, child } = family();
  expect((await parent.run('childInSaga')).reason.message).toContain('cannot run inside a saga');
  expect(child.target.effects).toEqual([]);
});
