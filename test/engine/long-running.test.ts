import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { runCount, useEngine } from '../support/harness.js';
import { abort, call, modelFor, scriptedTasks, slowReply } from '../support/scripts.js';
import { tools } from '../support/target.js';

const page = { ...tools.search, execute: ({ name }) => ({ name, text: 'x'.repeat(5 * 1024) }) };
const engine = useEngine({
  agents: [
    defineAgent({ name: 'plain', model: modelFor, tools }),
    defineAgent({ name: 'long', model: modelFor, tools: { ...tools, page }, limits: { turns: 3000, calls: 3000 } }),
  ],
});
const scripted = scriptedTasks(engine);

test('a 2,000-turn agent with 5 KB reads and 500 writes continues as new, and then rolls back every write', async () => {
  const task = scripted({
    everyTurn({ results }) {
      // Its scenes would add up to hundreds of megabytes.
      task.scenes.length = 0;
      const last = results.at(-1)?.result;
      const turn = Number(last?.name ?? last?.id.split('-')[0] ?? 0) + 1;
      return turn > 2000 ? abort : call(turn % 4 === 0 ? 'keyed' : 'page', `${turn}`);
    },
  });
  expect((await task.run('long')).reason.kind).toBe('aborted');
  const written = Array.from({ length: 500 }, (_, n) => 4 * (n + 1));
  expect(task.target.effects).toEqual([...written.map((n) => `+${n}`), ...written.toReversed().map((n) => `-${n}`)]);
  expect(await runCount(engine.temporal, task.id)).toBeGreaterThan(2);
  expect((await task.handle.transcript()).filter(({ role }) => role === 'tool')).toHaveLength(2000);
  expect((await task.run('long')).status).toBe('rolled_back');
}, 400_000);

test('a cancel ends a model call', async () => {
  const endless = slowReply('Never.');
  const cancelled = scripted(call('keyed', 'a'), endless);
  await cancelled.start();
  await endless.reached;
  await cancelled.handle.cancel();
  const cancelledAt = Date.now();
  await cancelled.handle.result();
  expect(cancelled.target.requestsFor('-a')[0].at - cancelledAt).toBeLessThan(10_000);
});
