import { expect, test } from '@jest/globals';
import { jsonSchema, tool } from 'ai';
import { defineAgent } from 'backstitch';
import { fromAiTool } from 'backstitch/ai-sdk';
import { scriptedModel, simulate, sweep } from 'backstitch/testing';
import { z } from 'zod';

const existing = (rest) =>
  tool({
    description: 'Book a room.',
    inputSchema: z.object({ nights: z.number().default(1) }),
    execute: () => 'ok',
    ...rest,
  });

async function run(book, { args = {}, then = 'Done.', context, ...options } = {}) {
  const scenes = [];
  const model = scriptedModel(
    (scene) => (scenes.push(scene), [{ tool: 'book', args }, then][scenes.length - 1] ?? { tool: 'abort' }),
  );
  const agent = defineAgent({ name: 'booker', model, tools: { book }, limits: { transcriptChars: 1000 } });
  return { ...(await simulate({ agent, input: 'Go.', context }, options)), scenes };
}

test('with a compensation and a promise about its key, an existing tool passes a sweep', async () => {
  const rooms = new Map();
  const booking = existing({
    execute: ({ nights }, { toolCallId }) => (
      rooms.has(toolCallId) || rooms.set(toolCallId, nights),
      { id: toolCallId }
    ),
  });
  const book = fromAiTool(booking, {
    idempotent: true,
    compensate: { idempotent: true, execute: ({ output }) => rooms.set(output.id, 0) },
  });
  const agent = defineAgent({ name: 'booker', model: scriptedModel([{ tool: 'book' }, 'Done.']), tools: { book } });
  const scenario = () => (rooms.clear(), { agent, input: 'Go.', snapshot: () => [...rooms.values()].filter(Boolean) });
  expect((await sweep(scenario, { pairs: 0, random: 0 })).single).toBeGreaterThan(20);
});

test('it gets a signal and its context, and of a stream the last value counts', async () => {
  const booking = existing({
    contextSchema: z.object({ apiKey: z.string() }),
    async *execute(_, { context, abortSignal }) {
      yield 'working';
      yield `${context.apiKey} ${abortSignal.aborted}`;
    },
  });
  const book = fromAiTool(booking, {
    effect: 'keep',
    context: ({ tenant }) => ({ apiKey: tenant && `key of ${tenant}` }),
  });
  expect((await run(book, { context: { tenant: 'acme' } })).steps[0].output).toBe('key of acme false');
  expect((await run(book)).steps[0].problem.message).toMatch(/^Not sent.*apiKey/);
});

test('its errors leave a write in doubt, unless rejectedWhen picks them out', async () => {
  const execute = () => Promise.reject(Object.assign(new Error('Sold out.'), { code: 'sold_out' }));
  const plain = await run(fromAiTool(existing({ execute }), { compensate() {} }), { operator: () => undefined });
  expect(plain.questions.map(({ kind }) => kind)).toEqual(['unknown_outcome']);
  const told = await run(
    fromAiTool(existing({ execute }), { compensate() {}, rejectedWhen: ({ code }) => code === 'sold_out' }),
  );
  expect([told.questions, told.steps[0].problem]).toEqual([
    [],
    { kind: 'rejected', message: 'Sold out.', code: 'sold_out' },
  ]);
});

test.each([
  [true, 1, ['approval']],
  [({ nights }) => nights > 5, 9, ['approval']],
  [async ({ nights }) => nights > 5, 1, []],
  [() => Promise.reject(new Error('The check is down.')), 1, ['approval']],
])('needsApproval still holds a call back (%#)', async (needsApproval, nights, asked) => {
  const book = fromAiTool(existing({ needsApproval }), { compensate() {} });
  const { questions, steps } = await run(book, {
    args: { nights },
    faults: asked.length ? ['approval of book: denied'] : [],
  });
  expect([questions.map(({ kind }) => kind), steps[0].state]).toEqual([asked, asked.length ? 'unsent' : 'applied']);
});

test('what toModelOutput hid stays hidden from the model, and the compensation gets it all', async () => {
  let undone;
  const booking = existing({
    execute: () => ({ room: 7, doorCode: 'for-the-guest-only' }),
    toModelOutput: async ({ output }) => ({ type: 'text', value: `Room ${output.room}. ${'-'.repeat(900)}` }),
  });
  const book = fromAiTool(booking, { compensate: ({ output }) => (undone = output) });
  const { scenes } = await run(book, { then: { tool: 'read_result', args: { ref: 'r1' } } });
  expect(scenes[1].results[0].result).toMatch(/^Room 7/);
  expect(JSON.stringify(scenes)).toContain('Writes that stood');
  expect(JSON.stringify(scenes)).not.toContain('for-the-guest-only');
  expect(undone.doorCode).toBe('for-the-guest-only');
});

test.each([[{ error: 'Sold out.' }], [{ success: false, message: 'Sold out.' }]])(
  'a result of %j is no success',
  async (result) => {
    const booking = existing({ execute: () => result });
    const plain = await run(fromAiTool(booking, { compensate() {} }), { operator: () => undefined });
    expect([plain.outcome, plain.questions[0].problem.message]).toEqual([undefined, 'Sold out.']);
    const told = await run(
      fromAiTool(booking, { compensate() {}, rejectedWhen: ({ message }) => message === 'Sold out.' }),
    );
    expect([told.questions, told.steps[0].state]).toEqual([[], 'failed']);
  },
);

test('its JSON Schema is enforced, and its examples are checked', async () => {
  const inputSchema = jsonSchema({ type: 'object', properties: { nights: { type: 'integer', maximum: 30 } } });
  const { steps } = await run(fromAiTool(existing({ inputSchema }), { compensate() {} }), { args: { nights: 31 } });
  expect(steps[0].problem.message).toContain('nights: must be <= 30');
  const withExample = existing({ inputSchema, inputExamples: [{ input: { nights: 99 } }] });
  await expect(run(fromAiTool(withExample, { compensate() {} }))).rejects.toThrow('invalid example 1');
});

test('what cannot be run or undone is refused at the start', async () => {
  expect(() => fromAiTool(existing({ execute: undefined }), { effect: 'read' })).toThrow('has `execute`');
  await expect(run(fromAiTool(existing(), {}))).rejects.toThrow('no way to be undone');
  await expect(run(existing())).rejects.toThrow('Give it to `fromAiTool`');
});
