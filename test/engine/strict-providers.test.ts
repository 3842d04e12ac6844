import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { useEngine } from '../support/harness.js';
import { useServer } from '../support/serve.js';
import { anthropic, openAiResponses } from '../support/strict-providers.js';
import { gate, tools } from '../support/target.js';

let exchanges = [];
const provider = useServer(({ url, body, reply }) => {
  const [status, content] = (url === '/messages' ? anthropic : openAiResponses)(body);
  exchanges.push({ body, status });
  reply(status, content, { 'content-type': body.stream ? 'text/event-stream' : 'application/json' });
});

const settings = () => ({ baseURL: provider.url, apiKey: 'any' });
const agent = (name, model, rest) =>
  defineAgent({
    name,
    model,
    tools: { keyed: tools.keyed },
    policy: ({ input }) => (input.name === 'forbidden' ? { deny: 'that one is off limits' } : 'allow'),
    ...rest,
  });
const claude = () => createAnthropic(settings())('claude-sonnet-4-5');
const engine = useEngine(
  {
    agents: [
      agent('anthropic', claude),
      agent('anthropicStreaming', claude, { onToken() {} }),
      agent('openai', () => createOpenAI(settings())('gpt-5'), {
        settings: { providerOptions: { openai: { store: false } } },
      }),
    ],
  },
  { worker: false },
);

test.each(['anthropic', 'anthropicStreaming', 'openai'])(
  'the real %s package gets through a repair, a denial, a worker restart and a rollback',
  async (name) => {
    exchanges = [];
    const { start, target, handle } = engine.newTask();
    const slow = gate();
    target.on('+a', slow);
    const first = await engine.startWorker();
    await start(name, 'Book it.');
    await slow.reached;
    const stopped = first.shutdown();
    slow.open();
    await stopped;
    const second = await engine.startWorker();

    expect((await handle.result()).reason.message).toBe('The model aborted the task: It is not allowed.');
    expect(exchanges.map(({ status }) => status)).toEqual([200, 200, 200, 200]);
    expect(JSON.stringify(exchanges[3].body)).toMatch(/expected string.*got 7.*a-1.*off limits/);
    expect(target.effects).toEqual(['+a', '-a']);
    await second.shutdown();
  },
);

test('the stand-in refuses an unanswered call, a repeated id and a dropped signature', () => {
  const turn = (index, id = `id${index}`) => [
    { role: 'assistant', content: [{ signature: `signed-${index}` }, { type: 'tool_use', id }] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: id }] },
  ];
  const statusOf = (messages) => anthropic({ messages })[0];
  const sent = [[...turn(0), ...turn(1)], turn(0).slice(0, 1), [...turn(0), ...turn(1, 'id0')], turn(5)];
  expect(sent.map(statusOf)).toEqual([200, 400, 400, 400]);
});
