import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { createOpenAICompatible as createForAi6 } from 'openai-compatible-ai6';
import { historyText, useEngine } from '../support/harness.js';
import { useServer } from '../support/serve.js';
import { retry, tools } from '../support/target.js';

// The provider packages are real. The server behind them is scripted: one write, and then a reply.
const KEY = 'sk-MARKER';
const requests = [];
let failures = [];
const thinking = [
  { type: 'thinking', thinking: '', signature: 'signed-empty' },
  { type: 'thinking', thinking: 'Book it.', signature: 'signed' },
];

const provider = useServer(({ url, body, reply }) => {
  requests.push({ body, at: Date.now() });
  if (failures.length > 0) return reply(...failures.shift());
  const first = !body.messages.some(({ role }) => role === 'assistant');
  if (url === '/messages') {
    const content = first
      ? [...thinking, { type: 'tool_use', id: 'toolu_1', name: 'keyed', input: { name: 'a' } }]
      : [{ type: 'text', text: 'Booked.' }];
    const usage = { input_tokens: 1, output_tokens: 1 };
    return reply(200, { type: 'message', content, stop_reason: first ? 'tool_use' : 'end_turn', usage });
  }
  const call = { id: 'call_1', type: 'function', function: { name: 'keyed', arguments: '{"name":"a"}' } };
  const message = { role: 'assistant', ...(first ? { tool_calls: [call] } : { content: 'Booked.' }) };
  return reply(200, { choices: [{ message, finish_reason: first ? 'tool_calls' : 'stop' }] });
});

const settings = (apiKey = KEY) => ({ name: 'loopback', baseURL: provider.url, apiKey });
const MODELS = {
  openai7: () => createOpenAICompatible(settings())('any'),
  openai6: () => createForAi6(settings())('any'),
  anthropic7: () => createAnthropic(settings())('claude-sonnet-4-5'),
  brokenKey: () => createOpenAICompatible(settings(`${KEY}\nrest`))('any'),
};
const engine = useEngine({
  agents: Object.entries(MODELS).map(([name, model]) =>
    defineAgent({ name, model, retry, tools: { keyed: tools.keyed } }),
  ),
});

test.each([
  ['openai7', 'v4'],
  ['openai6', 'v3'],
  ['anthropic7', 'v4'],
])('%s, a model of specification %s, completes a task', async (name, specification) => {
  const { run, target } = engine.newTask();
  expect(MODELS[name]().specificationVersion).toBe(specification);
  expect(await run(name, 'Book it.')).toMatchObject({ status: 'committed', output: 'Booked.' });
  expect(target.effects).toEqual(['+a']);
  const { tools: offered, messages } = requests.at(-1).body;
  expect(offered.map((tool) => tool.name ?? tool.function.name)).toEqual(
    expect.arrayContaining(['keyed', 'finish', 'abort']),
  );
  expect(JSON.stringify(messages.at(-1))).toContain('a-1');
});

test('signed reasoning, empty or not, goes back to the provider unchanged', async () => {
  await engine.newTask().run('anthropic7', 'Book it.');
  expect(requests.at(-1).body.messages[1].content.slice(0, 2)).toEqual(thinking);
});

test('a 429 is retried after its Retry-After', async () => {
  failures = [[429, { error: { message: 'Slow down.' } }, { 'retry-after': '2' }]];
  expect((await engine.newTask().run('openai7', 'Book it.')).status).toBe('committed');
  expect(requests.at(-2).at - requests.at(-3).at).toBeGreaterThanOrEqual(2000);
});

test('a refused key fails at once, and neither it nor a broken one reaches history or the log', async () => {
  failures = [[401, { error: { message: `Incorrect API key provided: ${KEY}` } }]];
  const before = requests.length;
  const [refused, broken] = [engine.newTask(), engine.newTask()];
  expect((await refused.run('openai7', 'Book it.')).reason.message).toContain('refused the credentials (HTTP 401)');
  expect((await broken.run('brokenKey', 'Book it.')).reason.message).toContain(
    'the key or another header is not valid',
  );
  expect(requests).toHaveLength(before + 1);
  const everything = [
    await historyText(refused.workflow),
    await historyText(broken.workflow),
    JSON.stringify(engine.logs),
  ];
  expect(everything.join()).not.toContain('MARKER');
});

test("a provider's error text stays out of history and the log whatever its status, and its code does not", async () => {
  failures = [[400, { error: { message: `Bad request for ${KEY}`, code: 'context_length_exceeded' } }]];
  const { run, workflow } = engine.newTask();
  expect((await run('openai7', 'Book it.')).reason.message).toContain('HTTP 400 (context_length_exceeded)');
  expect((await historyText(workflow)) + JSON.stringify(engine.logs)).not.toContain('MARKER');
});

test('a 5xx is retried, and a model that refuses a temperature is asked without one from then on', async () => {
  failures = [
    [500, { error: { message: 'Oops.' } }],
    [400, { error: { message: "Unsupported value: 'temperature'" } }],
  ];
  const before = requests.length;
  expect((await engine.newTask().run('openai7', 'Book it.')).status).toBe('committed');
  expect(requests.slice(before).map(({ body }) => body.temperature)).toEqual([0.2, 0.2, undefined, undefined]);
});
