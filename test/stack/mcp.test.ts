import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { defineAgent } from 'backstitch';
import { mcpServer } from 'backstitch/mcp';
import { scriptedModel, simulate } from 'backstitch/testing';
import { historyText, useEngine } from '../support/harness.js';
import { abort } from '../support/scripts.js';
import { keys, ledgerServer, linesOf } from './ledger-server.js';

const TOKEN = 'marker-token-0123456789';
const folder = mkdtempSync(join(tmpdir(), 'backstitch-test-'));
const file = join(folder, 'effects');
beforeEach(() => writeFileSync(file, ''));

const sessions = new Map();
const credentials = [];
const http = createServer(async (request, response) => {
  const { method, headers } = request;
  if (method !== 'POST') return response.writeHead(405).end();
  if (!headers.authorization.includes(TOKEN)) return response.writeHead(401).end(`Not ${headers.authorization}`);
  let transport = sessions.get(headers['mcp-session-id']);
  if (!transport && headers['mcp-session-id']) return response.writeHead(404).end();
  if (!transport) {
    const onsessioninitialized = (id) => void sessions.set(id, transport);
    transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
    const die = () => sleep(50).then(() => (sessions.clear(), http.closeAllConnections()));
    await ledgerServer(file, { die, credential: headers.authorization.slice('Bearer '.length) }).connect(transport);
  }
  const body = (await buffer(request)).toString();
  if (body.includes('tools/call')) credentials.push(headers.authorization);
  const answer = await transport.handleRequest(new Request('http://127.0.0.1/', { method, headers, body }));
  response.writeHead(answer.status, Object.fromEntries(answer.headers)).flushHeaders();
  for await (const chunk of answer.body ?? []) response.write(chunk);
  return response.end();
});
beforeAll(() => once(http.listen(0, '127.0.0.1'), 'listening'));

const engine = useEngine({}, { worker: false });
const opened = [];
afterAll(async () => {
  await Promise.all(opened.map((server) => server.close()));
  http.close().closeAllConnections();
  rmSync(folder, { recursive: true });
});

const overHttp = () => ({
  url: `http://127.0.0.1:${http.address().port}/mcp`,
  headers: { authorization: `Bearer ${TOKEN}` },
});
const overStdio = () => ({
  command: process.execPath,
  args: ['test/stack/ledger-server.js'],
  env: { LEDGER_FILE: file, LEDGER_TOKEN: TOKEN },
});

function agentOn(settings, replies) {
  const server = mcpServer({ rejectedWhen: ({ message }) => message.startsWith('Refused'), ...settings });
  opened.push(server);
  const compensate = { tool: 'take.back', args: ({ input }) => ({ name: input.name }) };
  const tools = {
    add: server.tool('add', { compensate }),
    addOnce: server.tool('add', { compensate, idempotent: true, keyArgument: 'requestId' }),
    peek: server.tool('peek', { effect: 'read' }),
  };
  return defineAgent({ name: 'clerk', model: scriptedModel(replies), tools });
}
const call = (tool, name, how) => ({ tool, args: { name, how } });
const kindsOf = ({ questions }) => questions.map(({ kind }) => kind);

describe.each([
  ['stdio', overStdio],
  ['streamable HTTP', overHttp],
])('over %s', (_, settings) => {
  test('on Temporal, only declared tools are offered, writes are undone, and the credential shows nowhere', async () => {
    let offered;
    const replies = [
      call('add', 'a'),
      call('peek', 'r', 'refuse'),
      call('add', 'b', 'refuse'),
      call('add', 'c'),
      abort,
    ];
    const agent = agentOn(settings(), ({ tools, turn }) => ((offered = tools), replies[turn]));
    const worker = await engine.startWorker({ agents: [agent] });
    const { run, handle, workflow } = engine.newTask();
    expect((await run('clerk', 'Go.')).status).toBe('rolled_back');
    await worker.shutdown();

    expect(linesOf(file)).toEqual(['+a', '+c', '-c', '-a']);
    expect(offered.slice(0, 4)).toEqual(['add', 'addOnce', 'peek', 'finish']);
    expect(engine.logs.findLast(({ msg }) => msg.includes('not declared')).tools).toEqual(['wipe', 'take.back']);
    expect((await handle.status()).steps[2].problem.message).toBe('Refused, for [redacted].');
    expect((await historyText(workflow)) + JSON.stringify(engine.logs)).not.toContain(TOKEN);
  });

  test.each(['die', 'fail', 'throw'])(
    'a write that lands and then makes the server %s is in doubt, and is not sent again',
    async (how) => {
      const agent = agentOn(settings(), [call('add', 'a', how), abort]);
      const operator = ({ kind }) => kind === 'unknown_outcome' && { action: 'applied' };
      const run = await simulate({ agent, input: 'Go.' }, { operator });
      expect([kindsOf(run), run.outcome.status, linesOf(file)]).toEqual([
        ['unknown_outcome'],
        'rolled_back',
        ['+a', '-a'],
      ]);
    },
  );

  test('with a key, such a write is settled on a new connection', async () => {
    const run = await simulate({ agent: agentOn(settings(), [call('addOnce', 'a', 'die'), 'Done.']), input: 'Go.' });
    expect([kindsOf(run), run.outcome.status, linesOf(file)]).toEqual([[], 'committed', [`+a ${run.steps[0].key}`]]);
  });
});

test('a session that the server has forgotten is opened again, with nothing in doubt', async () => {
  const replies = [call('add', 'a'), call('add', 'b'), 'Done.'];
  const agent = agentOn(overHttp(), ({ turn }) => (sessions.clear(), replies[turn]));
  const run = await simulate({ agent, input: 'Go.' });
  expect([kindsOf(run), run.outcome.status, linesOf(file)]).toEqual([[], 'committed', ['+a', '+b']]);
});

test("each tenant's calls carry its own credential, and one that has none sends nothing", async () => {
  const perContext = ({ tenant }) =>
    tenant && { headers: { authorization: `Bearer ${tenant === 'lapsed' ? '' : TOKEN}-${tenant}` } };
  const agent = agentOn({ ...overHttp(), perContext }, [call('add', 'a'), abort]);
  credentials.length = 0;
  const runs = [];
  for (const tenant of ['acme', 'globex', 'lapsed', undefined])
    runs.push(await simulate({ agent, input: 'Go.', context: { tenant } }));
  expect(credentials.map((each) => each.split('-').at(-1))).toEqual(['acme', 'acme', 'globex', 'globex']);
  expect(runs.map(({ steps }) => steps[0].state)).toEqual(['undone', 'undone', 'failed', 'failed']);
});

test("no other request carries a write's key, and arguments that the server would refuse are not sent", async () => {
  const server = mcpServer(overHttp());
  opened.push(server);
  const add = server.tool('add', {
    capture: (input, call) => server.call('peek', input, call),
    compensate: async (_, call) => {
      for (const name of ['a', 'b', { wrong: true }]) await server.call('take.back', { name }, call);
    },
  });
  const agent = defineAgent({ name: 'clerk', model: scriptedModel([call('add', 'a'), abort]), tools: { add } });
  keys.length = 0;
  const { steps, questions } = await simulate({ agent, input: 'Go.' }, { operator: () => undefined });
  expect([keys.slice(0, 2), new Set(keys).size]).toEqual([['peek undefined', `add ${steps[0].key}`], 4]);
  expect(questions[0].problem).toMatchObject({
    kind: 'rejected',
    message: expect.stringContaining('name: must be string'),
  });
});

test("a tenant's header is not overruled by the server's own provider, whose token is redacted too", async () => {
  const authProvider = { token: async () => `${TOKEN}-service` };
  const perContext = ({ tenant }) => (tenant ? { headers: { authorization: `Bearer ${TOKEN}-${tenant}` } } : {});
  const agent = agentOn({ url: overHttp().url, authProvider, perContext }, [call('peek', 'r', 'refuse'), abort]);
  credentials.length = 0;
  for (const tenant of ['acme', undefined]) {
    expect((await simulate({ agent, input: 'Go.', context: { tenant } })).steps[0].problem.message).toBe(
      'Refused, for [redacted].',
    );
  }
  expect(credentials.map((each) => each.split('-').at(-1))).toEqual(['acme', 'service']);
});

test('secrets among the arguments of a server are redacted, and one that hangs is replaced', async () => {
  const args = ['test/stack/ledger-server.js', '--api-key', 'sesame', 'postgres://app:hunter2@db/x'];
  const server = mcpServer({ command: process.execPath, args, env: { LEDGER_FILE: file } });
  opened.push(server);
  await expect(server.call('peek', { name: 'r', how: 'refuse' })).rejects.toThrow(
    '--api-key [redacted] postgres://app:[redacted]@db/x',
  );
  await expect(server.call('add', { name: 'a', how: 'hang' }, { signal: AbortSignal.timeout(100) })).rejects.toThrow();
  await sleep(3500);
  await server.call('take.back', { name: 'a' }, { signal: AbortSignal.timeout(10_000) });
  expect(linesOf(file)).toEqual(['+a', '-a']);
});

test.each([
  [
    'a tool that the server lacks',
    (server) => server.tool('ad', { effect: 'keep' }),
    'has no tool "ad". It has: add, peek, wipe, take.back',
  ],
  [
    'a compensation that it lacks',
    (server) => server.tool('add', { compensate: { tool: 'undo', args: () => ({}) } }),
    'has no tool "undo"',
  ],
  ['a write with only hints', (server) => server.tool('add', {}), 'no way to be undone'],
  [
    'a key that it does not take',
    (server) => server.tool('add', { effect: 'keep', keyArgument: 'key' }),
    'no argument "key"',
  ],
  [
    'a command that does not exist',
    () => mcpServer({ command: join(folder, 'nothing') }).tool('add', { effect: 'keep' }),
    'could not be reached',
  ],
])('%s is refused at the start', async (_, toolOf, why) => {
  const error = await engine.startWorker({ tools: { mine: toolOf(mcpServer(overHttp())) } }).catch((thrown) => thrown);
  expect(error.message).toMatch(/^Tool "mine"/);
  expect(error.message).toContain(why);
});
