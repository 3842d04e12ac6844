import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { defineAgent, defineTool } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';
import { WORST_ROUND } from '../../dist/core/budget.js';
import { eventually, operator, questionOf, useEngine } from '../support/harness.js';
import { fault, targetOf, tools } from '../support/target.js';

const KiB = 1024;
const input = z.object({ name: z.string(), padding: z.string().optional() });
const act = (sign, name, call) => targetOf(call.taskId).write(sign + name, call, { deduplicates: true });

const writeReturning = (bytes) =>
  defineTool({
    description: 'A write with a result of a given size.',
    input,
    idempotent: true,
    execute: async ({ name }, call) => ({ ...(await act('+', name, call)), text: 'x'.repeat(bytes) }),
    compensate: { idempotent: true, execute: ({ input }, call) => act('-', input.name, call) },
  });
const readReturning = (bytes) =>
  defineTool({ input, effect: 'read', execute: ({ name }) => ({ name, text: 'x'.repeat(bytes) }) });

const engine = useEngine({
  tools: {
    ...tools,
    small: writeReturning(0),
    large: writeReturning(250 * KiB),
    largeRead: readReturning(250 * KiB),
    oversizedRead: readReturning(900 * KiB),
  },
  agents: [
    defineAgent({
      name: 'long',
      limits: { transcriptChars: 1_000_000 },
      tools: { write: writeReturning(5 * KiB) },
      model: scriptedModel(({ turn, input }) =>
        turn < Number(input) ? { tool: 'write', args: { name: `${turn}` } } : 'Done.',
      ),
    }),
  ],
});

const many = (count, tool, args) => Array.from({ length: count }, (_, n) => [tool, { name: `${n}`, ...args }]);

test('the history of an agent with 5 KB results grows in step with its turns', async () => {
  const bytesAfter = async (turns) => {
    const { run, workflow, target } = engine.newTask();
    expect((await run('long', `${turns}`)).status).toBe('committed');
    expect(target.effects).toHaveLength(turns);
    return (await workflow.describe()).historySize;
  };
  const [short, long] = [await bytesAfter(25), await bytesAfter(100)];
  expect(long / short).toBeLessThan(4.1);
  expect(long).toBeLessThan(100 * 8 * KiB);
});

test.each([
  ['five reads of 900 KB in parallel', { calls: many(5, 'oversizedRead'), parallel: true }],
  ['30 reads of 250 KB in parallel', { calls: many(30, 'largeRead'), parallel: true }],
  ['30 reads of 250 KB in a row', { calls: many(30, 'largeRead') }],
  ['18 writes with results of 250 KB in parallel', { calls: many(18, 'large'), parallel: true }],
])('%s stay within the limits of a workflow task', async (_, plan) => {
  const { run } = engine.newTask();
  const outcome = await run('calls', { ...plan, read: [plan.calls[0][0] === 'large' ? 'id' : 'name'] });
  expect(outcome.status).toBe('committed');
  expect(outcome.output).toHaveLength(plan.calls.length);
});

test('many parallel writes with large arguments stay within them too, at most 20 at a time', async () => {
  const { run, target } = engine.newTask();
  let [running, most] = [0, 0];
  for (let n = 0; n < 40; n++) {
    target.on(`+${n}`, async (land) => {
      most = Math.max(most, ++running);
      await fault.landAfter(1000)(() => running--);
      return land();
    });
  }
  expect((await run('fansOut', { count: 40, padding: 100 * KiB })).status).toBe('committed');
  expect(target.effects).toHaveLength(40);
  expect(most).toBeGreaterThan(1);
  expect(most).toBeLessThanOrEqual(20);
});

test('arguments over the limit are refused unsent', async () => {
  const { run, target } = engine.newTask();
  const { reason } = await run('writesForEver', { tool: 'small', padding: 300 * KiB });
  expect(reason.message).toMatch(
    /^The arguments for small cannot be stored: it takes \d+ bytes, and the limit is 262144/,
  );
  expect(target.requests).toEqual([]);
});

test.each([
  ['bytes', 'large', 40],
  ['events', 'small', 700],
])(
  'a saga that writes for ever is stopped while the %s of its history leave room, and is undone in full',
  async (_, tool, atLeast) => {
    const { run, target, workflow } = engine.newTask();
    expect(await run('writesForEver', { tool })).toMatchObject({ status: 'rolled_back', reason: { kind: 'limit' } });
    const written = target.effects.filter((effect) => effect.startsWith('+')).map((effect) => effect.slice(1));
    expect(written.length).toBeGreaterThan(atLeast);
    expect(target.effects.slice(written.length)).toEqual(written.toReversed().map((name) => `-${name}`));
    const { historyLength, historySize } = await workflow.describe();
    expect(historyLength).toBeLessThan(45_000);
    expect(historySize).toBeLessThan(45 * KiB * KiB);
  },
  300_000,
);

test('an undo that fails, escalates and is retried stays within the events that are set aside for it', async () => {
  const eventsOf = async (names) => {
    const { start, handle, target, workflow } = engine.newTask();
    for (const name of names) target.on(`-${name}`, fault.reject);
    await start('script', ['keyed a', 'keyed b', 'keyed c', 'keyed d', 'throw']);
    for (let left = names.length; left > 0; left--) {
      const { id } = await questionOf(handle);
      await sleep(300);
      await handle.resolve(id, { action: 'retry', ...operator });
    }
    await handle.result();
    return (await workflow.describe()).historyLength;
  };
  const PLAIN_UNDO = 6;
  expect(((await eventsOf(['a', 'b', 'c', 'd'])) - (await eventsOf([]))) / 4 + PLAIN_UNDO).toBeLessThanOrEqual(
    WORST_ROUND.events,
  );
});

test('220 large requests for approval at once do not overflow a workflow task', async () => {
  const { id, start, handle } = engine.newTask();
  const calls = Array.from({ length: 220 }, (_, n) => ['emailIfApproved', { name: `${n}`.padEnd(1000, 'x') }]);
  await start('calls', { calls }, { context: { padding: 'x'.repeat(16_000) } });
  await eventually(async () => {
    const { status, raw } = await engine.temporal.workflow.getHandle(id).describe();
    expect(status.name).toBe('RUNNING');
    return raw.pendingChildren.length === 220;
  });
  await handle.cancel();
  expect((await handle.result()).reason.kind).toBe('cancelled');
});
