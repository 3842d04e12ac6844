// Compiled, never run. Each @ts-expect-error is a mistake that the types have to catch.
import { jsonSchema, tool } from 'ai';
import { agentTool, defineAgent, defineTool, sagaTool } from 'backstitch';
import { fromAiTool } from 'backstitch/ai-sdk';
import { mcpServer } from 'backstitch/mcp';
import { childTasks, defineSaga } from 'backstitch/workflow';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';

declare function is<T>(value: T): void;
const input = z.object({ nights: z.number() });

defineTool({
  input,
  capture: async ({ nights }) => ({ nights, at: new Date() }),
  execute: (_, { before }) => before.nights,
  reconcile: (_, { before }) => ({ status: 'found', output: before.nights }),
  compensate: ({ before, output }) => is<[Date, number]>([before.at, output]),
});
// @ts-expect-error -- nothing was captured
defineTool({ input, execute: () => 1, compensate: ({ before }) => is<string>(before) });

defineTool({
  input: jsonSchema<{ id: string }>({ type: 'object' }),
  effect: 'read',
  execute: ({ id }) => is<string>(id),
});
defineTool({ input: z3.object({ id: z3.string() }), effect: 'read', execute: ({ id }) => is<string>(id) });
const plain = { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] };
// @ts-expect-error -- a plain JSON Schema gives its fields no types
defineTool({ input: plain, effect: 'read', execute: ({ id }) => is<string>(id) });
defineTool({ input: plain, effect: 'read', execute: ({ id }) => id });
// @ts-expect-error -- a shape is not a schema
defineTool({ input: { id: z.string() }, effect: 'read', execute: () => 1 });

const existing = tool({
  description: 'Book.',
  inputSchema: input,
  execute: async ({ nights }) => ({ id: `${nights}` }),
});
const book = fromAiTool(existing, {
  compensate: ({ input, output }) => is<[number, string]>([input.nights, output.id]),
});
// @ts-expect-error -- neither a compensation nor another effect
fromAiTool(existing, {});
// @ts-expect-error -- no such field
fromAiTool(existing, { compensate: ({ output }) => is(output.nothing) });
const cautious = tool({ inputSchema: input, execute: async ({ nights }) => (nights ? { id: 'a' } : { error: 'No.' }) });
fromAiTool(cautious, {
  compensate: ({ output }) => is<string>(output.id),
  rejectedWhen: ({ message }) => message === 'No.',
});
fromAiTool(cautious, { effect: 'keep', check: (output) => ('error' in output ? { error: output.error } : undefined) });
const streaming = tool({
  inputSchema: input,
  async *execute() {
    yield { done: true };
  },
});
fromAiTool(streaming, { compensate: ({ output }) => is<boolean>(output.done) });

const server = mcpServer({ url: 'https://tools.example', perContext: ({ tenant }) => ({ headers: { tenant } }) });
const remote = server.tool('book', {
  input,
  capture: () => 'old',
  compensate: { tool: 'undo', args: ({ input, before }) => ({ nights: input.nights + before.length }) },
});
server.tool('book', { compensate: ({ input }, call) => server.call('undo', { id: input.id }, call) });
// @ts-expect-error -- neither a compensation nor another effect
server.tool('book', {});

export const tools = { book, remote };
defineSaga<typeof tools>()(async ({ book, remote }) => {
  is<string>((await book({ nights: 1 })).id);
  // @ts-expect-error -- not the tool's input
  await remote({ nights: 'two' });
});

export const booker = defineAgent({ name: 'hotels', model: 'a/b', tools, output: z.object({ id: z.string() }) });
const { hotels } = childTasks<{ booker: typeof booker }>();
is<string>((await hotels('Go.', { id: 'a', context: { tenant: 'acme' } })).id);
// @ts-expect-error -- a child needs an id
await hotels('Go.', { context: { tenant: 'acme' } });

const workflows = { stay: defineSaga<typeof tools>()(({ book }, stay: { nights: number }) => book(stay)), other: 1 };
const stay = sagaTool(workflows, 'stay', { description: 'Stay.', input, tools, identity: ['nights'] });
// @ts-expect-error -- not the saga's input
sagaTool(workflows, 'stay', { description: 'Stay.', input: z.object({ days: z.number() }), tools });
// @ts-expect-error -- not a saga
sagaTool(workflows, 'other', { description: 'Stay.', input, tools });
const hotelDesk = agentTool(booker, { description: 'Books.', locks: ({ request }, { tenant }) => tenant + request });
defineAgent({
  name: 'lead',
  model: 'a/b',
  tools: { stay, hotelDesk },
  variants: () => ({ short: { weight: 5, instructions: 'Hush.' } }),
});

// @ts-expect-error -- a preview stands in for the result
defineTool({ input, effect: 'keep', execute: () => ({ id: 'a' }), preview: () => 7 });
