import { describe, expect, test } from '@jest/globals';
import { defineAgent, defineTool } from 'backstitch';
import { z } from 'zod';
import { eventually, operator, questionOf, statesOf, useEngine } from '../support/harness.js';
import { abort, call, finish, modelFor, scriptedTasks, slowReply } from '../support/scripts.js';
import { fault, retry, targetOf, tools } from '../support/target.js';

const model = modelFor;
const cutOff = (context) => ({
  ...model(context),
  doGenerate: async (options) => ({
    ...(await model(context).doGenerate(options)),
    finishReason: { unified: 'length' },
  }),
});
const allOptional = defineTool({
  description: 'A write whose fields are all optional.',
  input: z.object({ name: z.string().optional() }),
  execute: (_, call) => targetOf(call.taskId).write('+any', call, {}),
  compensate: (_, call) => targetOf(call.taskId).write('-any', call, {}),
});
const agent = (name, rest) => defineAgent({ name, model, retry, tools: { ...tools, allOptional }, ...rest });

const engine = useEngine({
  agents: [
    agent('plain', { instructions: 'Do as asked.' }),
    agent('cutOff', { model: cutOff }),
    agent('typed', { output: z.object({ total: z.number(), on: z.iso.date().transform((day) => new Date(day)) }) }),
    agent('checked', {
      verify({ ledger, output, context }) {
        if (output === 'false') return false;
        if (!ledger.steps.some((step) => step.output?.id === context.needs)) throw new Error('Nothing was charged.');
      },
    }),
  ],
});

const scripted = scriptedTasks(engine);

describe('the loop', () => {
  test("shows the model its results, commits at its reply, and runs under the agent's name", async () => {
    const { run, target, scenes, workflow } = scripted(call('search', 'x'), call('keyed', 'a'), 'Booked.');
    expect(await run()).toMatchObject({ status: 'committed', output: 'Booked.' });
    expect(target.effects).toEqual(['+a']);
    expect(scenes[2].prompt[0]).toEqual({ role: 'system', content: 'Do as asked.' });
    expect(scenes[2].results).toEqual([
      { tool: 'search', status: 'success', message: 'It ran.', result: { found: 'x' } },
      { tool: 'keyed', status: 'success', message: 'Applied, as step 2.', result: { id: 'a-1' } },
    ]);
    expect((await workflow.describe()).type).toBe('plain');
  });

  test('an abort rolls back, and no queued call goes out', async () => {
    const { run, target, scenes } = scripted(call('keyed', 'a'), call('email', 'm'), call('keyed', 'b'), abort);
    target.on('+b', fault.reject);
    expect((await run()).reason).toEqual({
      kind: 'aborted',
      message: 'The model aborted the task: It cannot be done.',
    });
    expect(scenes[3].results.slice(1)).toMatchObject([
      { message: expect.stringContaining('Queued, not sent') },
      { status: 'error', code: 'declined' },
    ]);
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('the model hears nothing of a write in doubt until it is settled', async () => {
    const { start, target, scenes, handle } = scripted(call('blind', 'a'), 'Done.');
    target.on('+a', fault.loseReply);
    await start();
    const question = await questionOf(handle);
    expect(scenes).toHaveLength(1);
    await handle.resolve(question.id, { action: 'applied', output: 'ok', ...operator });
    await handle.result();
    expect(scenes[1].results).toMatchObject([{ tool: 'blind', status: 'success', result: 'ok' }]);
  });

  test('"done" over a failed write does not commit: the model is reminded once, and then the task rolls back', async () => {
    const { run, target, scenes } = scripted(call('keyed', 'a'), call('blind', 'b'), 'All done!', 'All done!');
    target.on('+b', fault.reject);
    expect((await run()).reason.kind).toBe('model');
    expect(scenes[3].notices).toEqual([expect.stringContaining('did not go through: blind')]);
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test.each([
    ['finishes on purpose', [finish()], 'committed', ['+a']],
    ['makes the same call again', [call('blind', 'b'), 'Done.'], 'committed', ['+a', '+b']],
    ['takes another way and then finishes', [call('blind', 'c'), finish()], 'committed', ['+a', '+c']],
    [
      'makes some other call and says "done"',
      [call('blind', 'c'), 'Both done.', 'Both done.'],
      'rolled_back',
      ['+a', '+c', '-c', '-a'],
    ],
  ])('after a failed write, a model that %s', async (_, replies, status, effects) => {
    const { run, target } = scripted(call('keyed', 'a'), call('blind', 'b'), ...replies);
    target.on('+b', fault.reject);
    expect(await run()).toMatchObject({ status, failed: [{ step: 2, tool: 'blind' }] });
    expect(target.effects).toEqual(effects);
  });

  test('a turn that both finishes and hands over does not commit', async () => {
    const { run, target } = scripted([
      call('emailUnasked', 'm'),
      finish(),
      { tool: 'hand_over', args: { reason: 'Unsure.' } },
    ]);
    expect((await run()).reason.kind).toBe('handover');
    expect(target.effects).toEqual([]);
  });

  test('what follows a failed write in the same turn is skipped, finish too', async () => {
    const turn = [call('keyed', 'a'), call('keyed', 'b'), call('keyed', 'c'), call('email', 'm'), finish()];
    const { run, target, scenes } = scripted(turn, abort);
    target.on('+b', fault.reject);
    await run();
    expect(scenes[1].results.map(({ message }) => message.split(',')[0])).toEqual([
      'Applied',
      'Failed',
      'Skipped',
      'Skipped',
      'Skipped',
    ]);
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('a typed output has to come through finish, and is validated', async () => {
    const good = finish({ total: 5, on: '2027-05-03' });
    const { run, scenes } = scripted('Done.', finish({ total: 'five' }), good);
    expect((await run('typed')).output).toEqual({ total: 5, on: new Date('2027-05-03') });
    expect(scenes[2].results[0].message).toContain('output.total');
  });

  test('a model that keeps failing is retried, and then the task rolls back', async () => {
    const { run, target, scenes } = scripted(call('keyed', 'a'), () => Promise.reject(new Error('Overloaded.')));
    expect((await run()).reason).toEqual({ kind: 'model', message: 'The model call failed: Overloaded.' });
    expect(scenes).toHaveLength(1 + 3);
    expect(target.effects).toEqual(['+a', '-a']);
  });
});

describe('calls', () => {
  test.each(['same', ''])('calls that all have the id "%s" are distinct steps with distinct results', async (id) => {
    const { run, target, scenes } = scripted(
      [call('keyed', 'a', id), call('keyed', 'b', id)],
      call('keyed', 'c', id),
      'Done.',
    );
    await run();
    expect(target.effects).toEqual(['+a', '+b', '+c']);
    const parts = scenes[2].prompt.flatMap(({ content }) => (Array.isArray(content) ? content : []));
    const idsOf = (type) => parts.filter((part) => part.type === type).map(({ toolCallId }) => toolCallId);
    expect(new Set(idsOf('tool-call').filter(Boolean)).size).toBe(3);
    expect(idsOf('tool-result')).toEqual(idsOf('tool-call'));
  });

  test('a repaired call gets a key of its own', async () => {
    const { run, handle } = scripted(call('keyed', 7), call('keyed', '7'), 'Done.');
    expect((await run()).status).toBe('committed');
    const { steps } = await handle.status();
    expect(steps).toMatchObject([{ state: 'failed', problem: { kind: 'invalid' } }, { state: 'applied' }]);
    expect(steps[0].key).not.toBe(steps[1].key);
  });

  test('empty arguments are read as {}, and broken JSON is not run', async () => {
    const { run, target, scenes } = scripted(
      { tool: 'allOptional', args: '{"name": "a' },
      { tool: 'allOptional', args: '' },
      'Done.',
    );
    await run();
    expect(scenes[1].results[0]).toMatchObject({ status: 'error', message: expect.stringContaining('JSON') });
    expect(target.effects).toEqual(['+any']);
  });

  test('a reply that was cut off is not run, though its arguments parse, and does not commit', async () => {
    const { run, target, scenes } = scripted(call('keyed', 'a'), 'I have', 'I have');
    expect((await run('cutOff')).status).toBe('rolled_back');
    expect(scenes[1].results[0].message).toContain('cut off');
    expect(target.requests).toEqual([]);
  });

  test.each(['Email', 'constructor', '__proto__', 'functions.keyed'])(
    'a tool named "%s" is unknown, and the model is told which there are',
    async (name) => {
      const { run, target, scenes } = scripted(call(name, 'm'), abort);
      await run();
      expect(scenes[1].results[0].message).toMatch(/no such tool.*keyed/);
      expect(scenes[1].results[0].tool).toMatch(/^[\w-]+$/);
      expect(target.requests).toEqual([]);
    },
  );
});

describe('the commit', () => {
  test('verify sees the ledger and the context, and a throw or false rolls back before any approval', async () => {
    const context = { needs: 'a-1' };
    expect((await scripted(call('keyed', 'a'), 'Done.').run('checked', { context })).status).toBe('committed');
    expect((await scripted(call('keyed', 'a'), 'false').run('checked', { context })).reason.kind).toBe('verify');

    const { run, target } = scripted(call('keyed', 'b'), call('email', 'm'), 'Done.');
    expect((await run('checked', { context })).reason).toEqual({
      kind: 'verify',
      message: 'verify failed: Nothing was charged.',
    });
    expect(target.effects).toEqual(['+b', '-b']);
  });

  test('each decision reaches its own call, a denial goes back to the model, and an approved call fires once', async () => {
    const { start, target, handle, scenes } = scripted(
      [call('email', 'm'), call('email', 'n')],
      'Done.',
      call('email', 'o'),
      finish('Done now.'),
    );
    await start();
    const [first, second] = (await handle.wait()).questions;
    await handle.approve(second.id, operator);
    await handle.deny(first.id, { by: 'manager', reason: 'wrong address' });
    const third = await questionOf(handle);
    expect(third.input).toEqual({ name: 'o' });
    expect(scenes[2].notices[0]).toContain('email, step 1 will not be sent: it was denied by manager: wrong address');
    expect(target.effects).toEqual([]);
    await handle.approve(third.id, operator);
    expect(await handle.result()).toMatchObject({ status: 'committed', output: 'Done now.', unsent: [{ step: 1 }] });
    expect(target.effects).toEqual(['+n', '+o']);
  });

  test('a malformed call counts as unsent only if no repair of it went out', async () => {
    const malformed = { tool: 'emailUnasked', args: {} };
    const [repaired, dropped] = [
      scripted(malformed, call('emailUnasked', 'm'), finish()),
      scripted(malformed, finish()),
    ];
    expect([(await repaired.run()).unsent, repaired.target.effects]).toEqual([[], ['+m']]);
    expect(await dropped.run()).toMatchObject({ status: 'committed', unsent: [{ step: 1 }] });
    const movedOn = scripted(malformed, call('keyed', 'a'), call('emailUnasked', 'other'), finish());
    expect(await movedOn.run()).toMatchObject({ status: 'committed', unsent: [{ step: 1 }] });
  });

  test('an expiry goes back to the model', async () => {
    const { run, target, scenes } = scripted(call('keyed', 'a'), call('emailIfApprovedSoon', 'm'), 'Done.', abort);
    await run();
    expect(scenes[3].notices[0]).toContain('expired');
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('a tool that is not held is approved before it is sent', async () => {
    const { start, target, handle, scenes } = scripted(call('payout', 'p'), call('payout', 'q'), finish());
    await start();
    await handle.deny((await questionOf(handle)).id, operator);
    await handle.approve((await questionOf(handle)).id, operator);
    await handle.result();
    expect(scenes[2].results).toMatchObject([
      { status: 'error', message: expect.stringContaining('denied by on-call') },
      { status: 'success', result: { id: 'q-1' } },
    ]);
    expect(target.effects).toEqual(['+q']);
  });

  test.each([
    ['no email goes out', [call('keyed', 'a'), call('emailUnasked', 'm')]],
    ['a task with nothing held does not commit', call('keyed', 'a')],
  ])('after a cancel during the last model call, %s', async (_, firstTurn) => {
    const last = slowReply('Done.');
    const { start, target, handle } = scripted(firstTurn, last);
    await start();
    await last.reached;
    await handle.cancel();
    last.open();
    expect((await handle.result()).reason.kind).toBe('cancelled');
    expect(target.effects).toEqual(['+a', '-a']);
  });
});

describe('during a model call', () => {
  test('status answers, and shows the write before it as applied', async () => {
    const slow = slowReply('Done.');
    const { start, handle } = scripted(call('keyed', 'a'), slow);
    await start();
    await slow.reached;
    expect(await statesOf(handle)).toEqual(['applied']);
    expect((await handle.wait({ timeout: 200 })).state).toBe('running');
    slow.open();
    expect((await handle.result()).status).toBe('committed');
  });

  test('the deadline abandons a call that never returns, and rolls back', async () => {
    const { run, target, scenes } = scripted(call('keyed', 'a'), () => new Promise(() => {}));
    expect((await run('plain', { deadline: '3s' })).reason.kind).toBe('deadline');
    expect(target.effects).toEqual(['+a', '-a']);
    await eventually(() => scenes[1].signal.aborted);
  });
});
