import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { eventually, operator, questionOf, runCount, useEngine } from '../support/harness.js';
import { builtIn, call, finish, modelFor, scriptedTasks } from '../support/scripts.js';
import { tools } from '../support/target.js';

const order = { ...tools.keyed, entities: ({ id }) => ({ orderId: id }), locks: () => 'the order' };
const engine = useEngine({
  agents: [defineAgent({ name: 'plain', model: modelFor, tools: { ...tools, order }, limits: { turns: 300 } })],
});
const scripted = scriptedTasks(engine);

/** Enough turns for the agent to continue as new. */
const manyReads = Array.from({ length: 205 }, (_, n) => call('search', `${n}`));

test('in the new run, a queued call is still approved and sent, a repeat still caught, an undo still possible and a lock still held', async () => {
  const before = [call('order', 'a'), call('note', 'n'), call('email', 'm'), call('keyed', 'b')];
  const after = [call('order', 'a'), builtIn('undo', { steps: 1 }), finish()];
  const { id, start, handle, target, scenes } = scripted(before, ...manyReads, ...after);
  await start();
  const question = await questionOf(handle);
  expect(await runCount(engine.temporal, id)).toBe(2);
  expect(question).toMatchObject({ step: 3, input: { name: 'm' } });
  const waiter = scripted(call('order', 'w'), 'Done.');
  await waiter.start();
  await eventually(async () => (await waiter.handle.status()).locks[0]?.holder === id);
  await handle.approve(question.id, operator);
  expect(await handle.result()).toMatchObject({ status: 'committed', kept: [{ step: 2 }] });
  // Sooner than a lock's own check of its holder would free it.
  expect((await waiter.handle.wait({ timeout: 3000 })).state).toBe('committed');
  expect(target.effects).toEqual(['+a', '+n', '+b', '-b', '+m']);
  expect(target.requestsFor('-b')[0].forwardKey).toBe(target.requestsFor('+b')[0].key);
  expect(scenes.at(-1).notices.at(-1)).toContain('"orderId":"a-1"');
});

test('a cancel around the moment of continue-as-new is not lost', async () => {
  const tasks = [199, 200, 201].map((turn) => {
    const replies = [call('keyed', 'a'), ...manyReads, call('emailUnasked', 'm'), 'Done.'];
    const reply = replies[turn];
    replies[turn] = () => task.handle.cancel().then(() => reply);
    const task = scripted(...replies);
    return task;
  });
  for (const { run, target } of tasks) {
    expect((await run()).reason.kind).toBe('cancelled');
    expect(target.effects).toEqual(['+a', '-a']);
  }
});

test("the limits go on counting in the new run, and a conversation's sender still gets the reply", async () => {
  const { id, send, target, scenes } = scripted({
    everyTurn: ({ turn }) => call(turn ? 'search' : 'keyed', `${turn}`),
  });
  expect((await send('Go.')).outcome.reason.code).toBe('turns');
  expect(scenes).toHaveLength(300);
  expect(await runCount(engine.temporal, id)).toBeGreaterThan(1);
  expect(target.effects).toEqual(['+0', '-0']);
});
