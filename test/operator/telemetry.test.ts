import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { defineAgent } from 'backstitch';
import getPort from 'get-port';
import which from 'which';
import { eventually, operator, questionOf, useEngine } from '../support/harness.js';
import { abort, call, finish, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, tools } from '../support/target.js';

const spans = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }).register();

const metricsAddress = `127.0.0.1:${await getPort({ host: '127.0.0.1' })}`;
const doubtful = { ...tools.keyed, check: () => ({ warning: 'It looks odd.' }) };
const agents = [
  defineAgent({ name: 'plain', model: modelFor, tools }),
  defineAgent({
    name: 'counted',
    model: modelFor,
    tools: { doubtful, upsert: tools.upsert, email: tools.email },
    limits: { turns: 7 },
  }),
];
const engine = useEngine({ agents, metricsAddress }, { worker: false });
const scripted = scriptedTasks(engine);

const scrape = async () => (await fetch(`http://${metricsAddress}/metrics`)).text();
async function sum(name, ...labels) {
  const lines = (await scrape()).split('\n').filter((line) => line.startsWith(`backstitch_${name}{`));
  const values = lines
    .filter((line) => labels.every((label) => line.includes(label)))
    .map((line) => Number(line.split(' ').at(-1)));
  return values.length > 0 ? values.reduce((a, b) => a + b) : undefined;
}

test('metrics count what happened, once, although another worker replays the task', async () => {
  // Temporal's runtime, and with it every count, lasts only while it has a worker.
  await engine.startWorker({ taskQueue: `${engine.taskQueue}-idle` });
  const first = await engine.startWorker();
  expect([await sum('compensations_failed_total', '"doubtful"'), await sum('escalations_total')]).toEqual([0, 0]);

  const invalid = { tool: 'doubtful', args: {} };
  const mended = { tool: 'upsert', args: { name: 'c', reason: 'why not' } };
  const replies = [
    invalid,
    call('doubtful', 'a'),
    call('doubtful', 'a'),
    mended,
    call('made_up', 'x'),
    call('upsert', 'd'),
    call('upsert', 'e'),
  ];
  const { start, handle, target } = scripted(...replies);
  target.on('+a', fault.loseReply).on('-a', fault.reject);
  await start('counted');
  const question = await questionOf(handle);
  await first.shutdown();
  await engine.startWorker();
  await handle.resolve(question.id, { action: 'retry', ...operator });
  expect((await handle.result()).reason.code).toBe('turns');

  const due = [
    [1, 'compensations_failed_total', 'tool="doubtful"'],
    [1, 'escalations_total'],
    [1, 'suspicious_results_total'],
    [1, 'unknown_outcomes_total'],
    [1, 'repeats_prevented_total'],
    [1, 'breaker_trips_total', 'breaker="turns"', 'name="counted"'],
    [1, 'tasks_total', 'outcome="rolled_back"', 'reason="limit"'],
    [3, 'model_tool_calls_total', 'validity="valid"'],
    [1, 'model_tool_calls_total', 'validity="mended"'],
    [2, 'model_tool_calls_total', 'validity="invalid"'],
    [undefined, 'model_tool_calls_total', 'made_up'],
    [4, 'tool_attempts_total', 'operation="call"', 'result="success"'],
    [1, 'tool_attempts_total', 'operation="compensation"', 'result="rejected"'],
    [10, 'tool_duration_milliseconds_count'],
    [7, 'task_turns_sum'],
    [1, 'task_tokens_count'],
  ];
  expect(await Promise.all(due.map(async ([, ...what]) => [await sum(...what), ...what]))).toEqual(due);

  const used = new Set((await readFile('alerts.yml', 'utf8')).match(/backstitch_\w+/g));
  const scraped = await scrape();
  expect([...used].filter((name) => !scraped.includes(`${name}{`))).toEqual([]);
});

const asCaller = (action) =>
  trace.getTracer('test').startActiveSpan('request', async (span) => {
    await action();
    span.end();
    const { traceId, spanId } = span.spanContext();
    const all = () => spans.getFinishedSpans().filter((each) => each.spanContext().traceId === traceId);
    await eventually(() => all().some(({ name }) => name.startsWith('invoke_')));
    return { spanId, all: all() };
  });

test('a task is one trace from its caller on, with a span for each model call, call and compensation', async () => {
  const { id, run, target } = scripted(call('search', 'x'), call('keyed', 'MARKER'), abort);
  const inner = () => trace.getTracer('test').startSpan("the tool's own").end();
  target.on('+MARKER', fault.loseReply, (land) => (inner(), land()));
  const { spanId, all } = await asCaller(run);

  const names = new Map(all.map((span) => [span.spanContext().spanId, span.name]));
  const tree = all
    .filter((span) => span.spanContext().spanId !== spanId)
    .map((span) => `${names.get(span.parentSpanContext.spanId)} > ${span.name}`);
  expect(tree).toEqual([
    'request > begin plain',
    ...['chat scripted', 'execute_tool search', 'chat scripted', 'execute_tool keyed'].map(
      (name) => `begin plain > ${name}`,
    ),
    "execute_tool keyed > the tool's own",
    ...['execute_tool keyed', 'chat scripted', 'execute_tool keyed (undo)', 'invoke_agent plain'].map(
      (name) => `begin plain > ${name}`,
    ),
  ]);
  const of = (name) => all.find((span) => span.name === name).attributes;
  expect(of('chat scripted')).toMatchObject({
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'scripted',
    'gen_ai.usage.input_tokens': 0,
  });
  expect(of('execute_tool keyed')).toMatchObject({
    'gen_ai.tool.name': 'keyed',
    'error.type': 'unknown',
    'backstitch.task.id': id,
  });
  expect(of('invoke_agent plain')).toMatchObject({ 'gen_ai.agent.name': 'plain', 'backstitch.outcome': 'rolled_back' });
  expect(JSON.stringify(all.map(({ attributes, status, events }) => [attributes, status, events]))).not.toContain(
    'MARKER',
  );
});

test("each request of a conversation is in its own sender's trace, and so is a saga", async () => {
  const { send } = scripted(call('keyed', 'a'), 'Done.', finish());
  const namesIn = async (action) => (await asCaller(action)).all.map(({ name }) => name);
  expect(await namesIn(() => send('Book.'))).toContain('execute_tool keyed');
  expect((await namesIn(() => send('Thanks.'))).sort()).toEqual([
    'begin plain',
    'chat scripted',
    'invoke_agent plain',
    'request',
  ]);
  expect(await namesIn(() => engine.newTask().run('script', ['keyed a']))).toContain('invoke_workflow script');
});

const promtool = await which('promtool', { nothrow: true });
(promtool || process.env.TEST_ALL_TOOLS ? test : test.skip)(
  'the alert rules fire when they should, and only then',
  async () => {
    const run = (...args) => promisify(execFile)('promtool', args).catch((error) => error);
    expect((await run('check', 'rules', 'alerts.yml')).stdout).toContain('SUCCESS: 7 rules found');
    expect(await run('test', 'rules', 'test/operator/alerts.test.yml')).toMatchObject({
      stderr: '',
      stdout: expect.stringContaining('SUCCESS'),
    });
  },
);
