import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { describe, expect, test } from '@jest/globals';
import { defineAgent, defineTool, Rejected } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';
import { cliWith } from '../support/cli.js';
import { collect, eventually, historyText, operator, questionOf, stuckOf, useEngine } from '../support/harness.js';
import { abort, call } from '../support/scripts.js';
import { targetOf, tools } from '../support/target.js';
import { codecThatIs, dataConverter } from './theirs/data-converter.js';

const MARK = 'plain-as-day';
const MODULE = ['--data-converter', 'test/stack/theirs/data-converter.js'];

const textOf = (bytes) => `${MARK} `.padEnd(bytes, 'x');
const sized = z.object({ bytes: z.number() });
const large = {
  fetch: defineTool({
    description: 'Reads.',
    input: sized,
    effect: 'read',
    execute: ({ bytes }) => ({ id: 1, text: textOf(bytes) }),
  }),
  rows: defineTool({
    description: 'Reads.',
    input: sized,
    effect: 'read',
    execute: ({ bytes }) => Array.from({ length: bytes / 20 }, (_, id) => ({ id, n: 1 })),
  }),
  replace: defineTool({
    description: 'Writes.',
    input: sized,
    capture: ({ bytes }) => textOf(bytes),
    execute: ({ bytes }, { taskId }) => (targetOf(taskId).effects.push('+'), { id: 1, text: textOf(bytes) }),
    compensate: ({ before, output }, { taskId }) =>
      targetOf(taskId).effects.push(`-${before.length} ${output.text.length}`),
  }),
};

const told = [];
const agents = [
  defineAgent({
    name: 'hoarder',
    model: scriptedModel([[1, 2, 3, 4].map((n) => ({ tool: 'rows', args: { bytes: 5e6 - 20 * n } })), 'Read.']),
    tools: large,
  }),
  defineAgent({
    name: 'chatter',
    model: scriptedModel([call('search', MARK), call('keyed', MARK), `Done, ${MARK}.`]),
    tools,
    confirmWrites: true,
    onOutcome: ({ reply }) => told.push(reply),
  }),
  defineAgent({ name: 'picky', model: scriptedModel([]), tools, input: z.string().refine(() => false, `not ${MARK}`) }),
  defineAgent({
    name: 'pager',
    model: scriptedModel(
      ({ turn, results }) =>
        [
          { tool: 'fetch', args: { bytes: 4e6 } },
          { tool: 'read_result', args: { ref: 'r1', offset: 3_999_990 } },
        ][turn] ?? (results[1].result.endsWith('x"}') ? 'Read to the end.' : abort),
    ),
    tools: large,
  }),
];
const engine = useEngine({
  dataConverter,
  agents,
  tools: { ...tools, ...large },
  onQuestion: ({ question }) => told.push(question.input),
});
const cli = cliWith({ TEMPORAL_TASK_QUEUE: engine.taskQueue });

/** Of every workflow on the task queue: the tasks, their questions, hooks and rollbacks. */
async function rawHistories() {
  const rows = await collect(engine.temporal.workflow.list({ query: `TaskQueue = '${engine.taskQueue}'` }));
  const texts = rows.map(({ workflowId, runId }) => historyText(engine.temporal.workflow.getHandle(workflowId, runId)));
  return { types: new Set(rows.map(({ type }) => type)), text: (await Promise.all(texts)).join() };
}

describe('with an encrypting codec', () => {
  test('an operator finds, reads and resolves a stuck task, and rolls another back', async () => {
    const { id, start, handle, target } = engine.newTask();
    target.on(`-${MARK}`, () => Promise.reject(new Rejected(`No, ${MARK}.`, { details: MARK })));
    await start('script', [`keyed ${MARK}`, 'throw'], { context: { note: MARK } });
    const question = await questionOf(handle);
    await eventually(async () => (await stuckOf(engine, id)).length > 0);
    await eventually(() => told.some((input) => input?.name === MARK));

    expect((await cli('show', id)).errors).toMatch(/cannot be decoded: Unknown encoding.*data converter/);
    expect((await cli('list', '--stuck')).errors).toContain('data converter');
    expect((await cli('list', '--stuck', '--all', '--task-queue', 'another')).out).toMatch(
      new RegExp(`${id}.*another data converter`),
    );
    const unencrypted = await cli('resolve', id, question.id, 'done', '--output', `"${MARK}"`, '--reason', 'by hand');
    expect(unencrypted.errors).toContain('data converter');
    const shown = await cli('show', id, ...MODULE);
    expect(shown.out).toContain(`No, ${MARK}.`);
    expect(shown.out).toContain(`backstitch ${MODULE.join(' ')} resolve`);
    expect((await cli('resolve', id, question.id, 'retry', '--reason', MARK, ...MODULE)).code).toBe(0);
    expect((await handle.result()).status).toBe('rolled_back');

    const other = engine.newTask();
    expect((await other.run('script', [`keyed ${MARK}`])).output).toEqual([{ id: `${MARK}-1` }]);
    expect((await cli('rollback', other.id, '--yes', '--reason', MARK, ...MODULE)).code).toBe(0);
    expect((await collect(other.handle.auditTrail())).at(-1).outcome.status).toBe('rolled_back');
    for (const { effects } of [target, other.target]) expect(effects).toEqual([`+${MARK}`, `-${MARK}`]);
  });

  test('a conversation, a refusal, a child task and a reset all work', async () => {
    const chat = engine.newTask();
    const { confirmations } = await engine.tasks.send('chatter', { id: chat.id, messageId: 'm1', text: MARK });
    const confirm = { id: confirmations[0].id, confirmed: true };
    expect((await engine.tasks.send('chatter', { id: chat.id, messageId: 'm2', confirm })).text).toBe(`Done, ${MARK}.`);
    await eventually(() => told.includes(`Done, ${MARK}.`));

    await expect(engine.newTask().run('picky', MARK)).rejects.toThrow(`not ${MARK}`);
    const parent = await engine.newTask().startWorkflow('awaitsChild', 'script', [`keyed ${MARK}`, 'throw']);
    expect(await parent.result()).toBe('rolled_back: error');

    const { id, run, handle, target } = engine.newTask();
    await run('script', [`keyed ${MARK}`]);
    await engine.temporal.workflowService.resetWorkflowExecution({
      namespace: engine.tasks.namespace,
      workflowExecution: { workflowId: id },
      workflowTaskFinishEventId: 4,
      requestId: randomUUID(),
    });
    expect((await handle.result()).status).toBe('committed');
    expect(target.effects).toEqual([`+${MARK}`]);
  });

  test('no argument or result of any of that is readable in raw history', async () => {
    const { types, text } = await rawHistories();
    expect([...types]).toEqual(
      expect.arrayContaining(['backstitch.question', 'backstitch.outcome', 'backstitch.rollback', 'picky']),
    );
    expect(text).toContain('binary/encrypted');
    expect(text).not.toContain(MARK);
  });
});

describe('with external storage', () => {
  test('results and captured states of 4 MB stay whole and out of history, also for a late rollback', async () => {
    const { run, handle, target, workflow } = engine.newTask();
    const calls = [
      ['replace', { bytes: 4e6 }],
      ['fetch', { bytes: 4e6 }],
      ['fetch', { bytes: 4e6 }],
    ];
    expect((await run('calls', { calls, parallel: true, read: ['id'] })).output).toEqual([[1], [1], [1]]);
    expect((await workflow.describe()).historySize).toBeLessThan(50_000);
    expect((await handle.status()).steps[0].output.text).toHaveLength(4e6);
    await engine.watched(await handle.rollback(operator)).result();
    expect(target.effects).toEqual(['+', '-4000000 4000000']);
  });

  test('several that are made of many small parts do not time the workflow out', async () => {
    const calls = Array(4).fill(['rows', { bytes: 5e6 }]);
    expect((await engine.newTask().run('calls', { calls, parallel: true, read: ['length'] })).output).toEqual(
      Array(4).fill([250_000]),
    );
    expect((await engine.newTask().run('hoarder', 'Go.')).output).toBe('Read.');
  });

  test('a model can page to the end of one', async () => {
    expect((await engine.newTask().run('pager', 'Go.')).output).toBe('Read to the end.');
  });

  test.each([
    ['one that is too large even for that', `task-${randomUUID()}`, 9e6],
    ['one that the storage would leave in history', `inline-${randomUUID()}`, 4e6],
  ])('%s is cut as usual, and a write that would overwrite as much is not sent', async (_, id, bytes) => {
    const { run, target, handle } = engine.newTask(id);
    const outcome = await run('calls', {
      calls: [
        ['fetch', { bytes }],
        ['replace', { bytes }],
      ],
      read: ['id'],
    });
    expect(outcome.reason.message).toMatch(/replace, step 2 failed: Not sent, since it could not be undone/);
    expect([(await handle.status()).steps[0].state, target.effects]).toEqual(['read', []]);
  });
});

describe('with a codec server', () => {
  const codec = codecThatIs({ bound: false });
  const remote = useEngine({ dataConverter: { payloadCodecs: [codec] } });

  test('the command encrypts and decrypts through it, and never prints its password', async () => {
    const convert = (payloads, to) =>
      payloads.map(({ metadata, data }) => ({
        metadata: Object.fromEntries(Object.entries(metadata).map(([name, value]) => [name, to(value)])),
        data: to(data ?? ''),
      }));
    const server = createServer(async (request, response) => {
      const [, namespace, action] = request.url.split('/');
      if (request.headers.authorization !== 'Bearer open-sesame' || request.headers['x-namespace'] !== namespace)
        return response.writeHead(403).end();
      const payloads = await codec[action](
        convert((await json(request)).payloads, (text) => Buffer.from(text, 'base64')),
      );
      return response.end(
        JSON.stringify({ payloads: convert(payloads, (data) => Buffer.from(data).toString('base64')) }),
      );
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    try {
      const endpoint = `http://127.0.0.1:${server.address().port}/{namespace}`;
      const through = cliWith({ TEMPORAL_TASK_QUEUE: remote.taskQueue, TEMPORAL_CODEC_ENDPOINT: endpoint });
      const { id, workflow } = remote.newTask();
      const ran = await through(
        'run',
        'script',
        '--id',
        id,
        '--input',
        `["keyed ${MARK}"]`,
        '--codec-auth',
        'Bearer open-sesame',
      );
      expect([ran.code, ran.out.includes(`${MARK}-1`), ran.out.includes('sesame')]).toEqual([0, true, false]);
      expect(await historyText(workflow)).not.toContain(MARK);
      expect((await through('show', id)).errors).toContain('the codec server failed (it answered 403)');
    } finally {
      server.close();
    }
  });
});
