import { randomUUID } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { defineAgent, defineTool, Rejected } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';
import { historyText, questionOf, statesOf, useEngine } from '../support/harness.js';
import { fault, retry, targetOf, tools } from '../support/target.js';

class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}

const row = {
  id: 2n ** 70n,
  at: new Date('2027-05-03T10:00:00Z'),
  note: undefined,
  tags: new Set(['x']),
  blob: Buffer.from('hi'),
};
const RESULTS = {
  row: () => row,
  instance: () => ({ total: new Money(250) }),
  cycle() {
    const order = { id: 'o-1' };
    return Object.assign(order, { self: order });
  },
  huge: () => ({ id: 'o-1', document: 'x'.repeat(4 * 1024 * 1024) }),
  trap: () => ({
    id: 'o-1',
    get document() {
      throw new Error('The connection is closed.');
    },
  }),
};

const returns = defineTool({
  description: 'Returns an awkward value. Its compensation needs the field `needs` of it.',
  input: z.object({ kind: z.string(), needs: z.string().optional() }),
  execute({ kind }, call) {
    targetOf(call.taskId).write('+a', call, {});
    return RESULTS[kind]();
  },
  compensate: {
    idempotent: true,
    timeout: 1000,
    settlingTime: 0,
    retry,
    execute: ({ input, output }, call) =>
      targetOf(call.taskId).write('-a', call, {}, input.needs ? output[input.needs] : output),
  },
});

const record = (operation) => (subject, call) => targetOf(call.taskId).write(operation, call, {}, subject);
const withDefaults = defineTool({
  input: z.object({ ref: z.string().default(() => randomUUID()), on: z.string().transform((day) => new Date(day)) }),
  execute: record('+a'),
  reconcile: (input, call) => targetOf(call.taskId).handle('?+a', call, () => ({ status: 'found', output: 1 }), input),
  compensate: record('-a'),
});
const toInstance = defineTool({
  input: z.number().transform((cents) => new Money(cents)),
  effect: 'keep',
  execute: record('+a'),
});

const signIn = defineTool({
  input: z.object({ user: z.string(), auth: z.object({ api_key: z.string() }), hint: z.string() }),
  redact: ['hint'],
  effect: 'keep',
  execute({ user, auth }) {
    if (user === 'nobody') throw new Rejected(`No account has the key ${auth.api_key}.`);
    if (user === 'wordy') throw new Rejected('x'.repeat(1992) + auth.api_key, { details: { why: 'y'.repeat(3000) } });
    return { user, accessToken: 'MARKER-result' };
  },
});

const seen = [];
const engine = useEngine({
  tools: { ...tools, returns, withDefaults, toInstance, signIn },
  agents: [
    defineAgent({
      name: 'reader',
      tools: { returns },
      model: scriptedModel(({ turn, input, results }) => {
        if (turn === 0) return { tool: 'returns', args: { kind: input } };
        seen.push(results[0]);
        return 'Done.';
      }),
    }),
  ],
});

const undoSubject = (target) => target.requestsFor('-a')[0].subject;
const runReturning = (task, args, rest) => task.run('calls', { calls: [['returns', args]], ...rest });

describe('results', () => {
  test('a row with a Date, a BigInt and undefined reaches the compensation and the caller', async () => {
    const undone = engine.newTask();
    await runReturning(undone, { kind: 'row' }, { fail: true });
    expect(undoSubject(undone.target)).toStrictEqual(row);
    const { output } = await runReturning(engine.newTask(), { kind: 'row' });
    expect(output).toStrictEqual([{ ...row, blob: new Uint8Array(row.blob) }]);
  });

  test('a class instance keeps its data, and a cycle stays a cycle', async () => {
    const [instance, cycle] = [engine.newTask(), engine.newTask()];
    await runReturning(instance, { kind: 'instance' }, { fail: true });
    await runReturning(cycle, { kind: 'cycle' }, { fail: true });
    expect(undoSubject(instance.target)).toEqual({ total: { cents: 250 } });
    expect(undoSubject(cycle.target).self).toBe(undoSubject(cycle.target));
    expect(cycle.target.effects).toEqual(['+a', '-a']);
  });

  test.each([
    ['row', { id: '1180591620717411303424', at: '2027-05-03T10:00:00.000Z', tags: ['x'] }],
    ['cycle', { id: 'o-1', self: '[Circular]' }],
    ['huge', expect.stringMatching(/^Too large to keep. It begins: {"id":"o-1"/)],
  ])('the model gets a %s result as valid JSON, and the write stays applied', async (kind, result) => {
    const { run, target } = engine.newTask();
    expect((await run('reader', kind)).status).toBe('committed');
    expect(seen.at(-1)).toMatchObject({ status: 'success', result });
    expect(target.effects).toEqual(['+a']);
  });

  test.each(['huge', 'trap'])(
    'a write whose result is a %s is not run again, and can still be undone',
    async (kind) => {
      const task = engine.newTask();
      expect((await runReturning(task, { kind, needs: 'id' }, { read: ['id'] })).output).toEqual([['o-1']]);
      const undone = engine.newTask();
      const { reason } = await runReturning(undone, { kind, needs: 'id' }, { read: ['document'] });
      expect(reason.message).toMatch(/^The step took effect, but "document" of its result was not stored/);
      expect(undoSubject(undone.target)).toBe('o-1');
      expect(undone.target.effects).toEqual(['+a', '-a']);
    },
  );

  test('a compensation that needs what was not stored escalates with the reason', async () => {
    const { start, handle, target } = engine.newTask();
    await start('calls', { calls: [['returns', { kind: 'huge', needs: 'document' }]], fail: true });
    expect((await questionOf(handle)).problem.message).toMatch(
      /"document" of its result was not stored: it takes \d+ bytes/,
    );
    expect(target.effects).toEqual(['+a']);
  });

  test('saga code that changes its arguments or a result does not change what the compensation sees', async () => {
    const { run, target } = engine.newTask();
    await run('changesItsResult');
    expect(undoSubject(target)).toEqual({ input: { name: 'a' }, output: { id: 'a-1' } });
  });
});

describe('inputs', () => {
  test('execute, reconcile and compensate see the same input, though a default is random', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.loseReply);
    await run('calls', { calls: [['withDefaults', { on: '2027-05-03' }]], fail: true });
    const [write, lookUp, undo] = target.requests.map(({ subject }) => subject);
    expect(write).toEqual({ ref: expect.any(String), on: new Date('2027-05-03') });
    expect([lookUp, undo.input]).toEqual([write, write]);
  });

  test('an input that could not reach the tool as its type says is refused unsent', async () => {
    const { run, target, handle } = engine.newTask();
    expect((await run('calls', { calls: [['toInstance', 250]] })).reason.message).toContain(
      'cannot be stored as it is',
    );
    expect(await statesOf(handle)).toEqual(['failed']);
    expect(target.requests).toEqual([]);
  });
});

describe('logs', () => {
  const linesOf = (id) => engine.logs.filter(({ task, attempt }) => task === id && attempt);

  test('each attempt is one line, with the task, step, tool, arguments, result or error, and duration', async () => {
    const { id, run, target } = engine.newTask();
    target.on('+a', fault.loseReply);
    await run('script', ['search x', 'keyed a', 'throw']);
    const line = { tool: 'keyed', step: 2, args: { name: 'a' }, durationMs: expect.any(Number) };
    expect(linesOf(id)).toMatchObject([
      { msg: 'call returned', tool: 'search', step: 1, result: { found: 'x' } },
      { ...line, msg: 'call unknown', attempt: 1, error: { message: 'socket hang up' }, key: target.requests[1].key },
      { ...line, msg: 'call returned', attempt: 2, result: { id: 'a-1' } },
      { ...line, msg: 'compensation returned', attempt: 1 },
    ]);
    expect(engine.logs.filter(({ workflowId }) => workflowId === id)).toEqual([]);
  });

  test('secrets in arguments, results and errors are redacted, and the context is not logged', async () => {
    const { id, run, workflow } = engine.newTask();
    const args = { auth: { api_key: 'MARKER-key' }, hint: 'MARKER-hint' };
    const calls = ['someone', 'nobody'].map((user) => ['signIn', { user, ...args }]);
    const { reason } = await run('calls', { calls }, { context: { tenant: 'MARKER-tenant' } });
    expect(linesOf(id)[0].args).toEqual({ user: 'someone', auth: { api_key: '[redacted]' }, hint: '[redacted]' });
    expect(JSON.stringify(engine.logs)).not.toContain('MARKER');
    expect(reason.message).toContain('No account has the key [redacted].');
    expect(await historyText(workflow)).toContain('MARKER-tenant');
  });
});

test('an error is redacted before it is cut, and its details stay whole', async () => {
  const { run, handle } = engine.newTask();
  await run('calls', { calls: [['signIn', { user: 'wordy', auth: { api_key: 'MARKER-key' }, hint: '' }]] });
  const { problem } = (await handle.status()).steps[0];
  expect(problem.message.slice(1990)).toBe('xx[redact…');
  expect(problem.details.why).toHaveLength(3000);
});
