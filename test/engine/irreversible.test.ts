import { describe, expect, test } from '@jest/globals';
import { eventually, operator, questionOf, statesOf, useEngine } from '../support/harness.js';
import { fault, gate } from '../support/target.js';

const engine = useEngine();

describe('held calls', () => {
  test('return "queued" at once, and go out last and in order', async () => {
    const { run, target } = engine.newTask();
    const { output } = await run('script', ['email m', 'keyed a', [['email n'], ['email o']], 'keyed b']);
    expect(output[0]).toMatchObject({ status: 'queued', message: expect.stringContaining('not sent') });
    expect(target.effects).toEqual(['+a', '+b', '+m', '+n', '+o']);
  });

  test('are never sent by a task that rolls back', async () => {
    const { run, target } = engine.newTask();
    expect(await run('script', ['keyed a', 'email m', 'throw'])).toMatchObject({
      unsent: [{ step: 2, tool: 'email' }],
    });
    expect(target.requests.map(({ operation }) => operation)).toEqual(['+a', '-a']);
  });

  test('have their arguments checked at the call, and not at the commit', async () => {
    const { run } = engine.newTask();
    const { reason } = await run('calls', { calls: [['email', { name: 7 }]] });
    expect(reason.message).toMatch(/^email, step 1 failed: Invalid arguments: name: .*expected string/);
  });

  test('a first release that is refused rolls the task back', async () => {
    const { run, target } = engine.newTask();
    target.on('+m', fault.reject);
    const outcome = await run('script', ['keyed a', 'email m', 'email n']);
    expect(outcome).toMatchObject({ status: 'rolled_back', unsent: [{ step: 2 }, { step: 3 }] });
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('a release whose reply is lost is not sent again, and not rolled back behind', async () => {
    const { start, target, handle } = engine.newTask();
    target.on('+m', fault.loseReply);
    await start('script', ['keyed a', 'email m']);
    const question = await questionOf(handle);
    await handle.resolve(question.id, { action: 'applied', ...operator });
    expect((await handle.result()).status).toBe('committed');
    expect(target.effects).toEqual(['+a', '+m']);
  });

  test('a cancel during the last read means that no email goes out', async () => {
    const { start, target, handle } = engine.newTask();
    const slow = gate();
    target.on('read x', slow);
    await start('script', ['keyed a', 'email m', 'search x']);
    await slow.reached;
    await handle.cancel();
    slow.open();
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '-a']);
  });
});

describe('approvals', () => {
  async function waiting(moves = ['keyed a', 'emailIfApproved m']) {
    const task = engine.newTask();
    await task.start('script', moves);
    return { ...task, status: await task.handle.wait() };
  }

  test('show the exact arguments, expire after 24 hours, and release the call', async () => {
    const { target, handle, status } = await waiting();
    const [question] = status.questions;
    expect(status.state).toBe('awaiting_approval');
    expect(question).toMatchObject({ kind: 'approval', tool: 'emailIfApproved', input: { name: 'm' } });
    expect(question.expiresAt - question.askedAt).toBe(24 * 3600_000);
    expect(target.effects).toEqual(['+a']);
    await handle.approve(question.id, { by: 'manager' });
    expect((await handle.result()).status).toBe('committed');
    expect(target.effects).toEqual(['+a', '+m']);
  });

  test('a denial rolls a saga back, and sends not even what was approved', async () => {
    const { target, handle, status } = await waiting(['keyed a', 'emailIfApproved m', 'emailIfApproved n']);
    await handle.approve(status.questions[0].id, operator);
    await handle.deny(status.questions[1].id, { by: 'manager', reason: 'wrong address' });
    const { reason } = await handle.result();
    expect(reason).toMatchObject({
      kind: 'denied',
      step: 3,
      message: expect.stringContaining('manager: wrong address'),
    });
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('an expiry denies', async () => {
    const { run, target } = engine.newTask();
    const { reason } = await run('script', ['keyed a', 'emailIfApprovedSoon m']);
    expect(reason).toMatchObject({ kind: 'denied', message: expect.stringContaining('expired') });
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('of two that arrive together, one is used and the other is told so', async () => {
    const { target, handle, status } = await waiting(['emailIfApproved m', 'emailIfApproved n']);
    const [first, second] = status.questions;
    const answers = await Promise.allSettled(['one', 'two'].map((by) => handle.approve(first.id, { by })));
    expect(answers.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect(answers.find(({ reason }) => reason).reason.message).toContain('already answered: approve');
    await handle.approve(second.id, operator);
    await handle.result();
    expect(target.effects).toEqual(['+m', '+n']);
  });

  test('a cancel withdraws the request', async () => {
    const { target, handle } = await waiting();
    await handle.cancel();
    expect((await handle.result()).reason.kind).toBe('cancelled');
    expect(target.effects).toEqual(['+a', '-a']);
  });
});

describe('the point of no return', () => {
  test.each([
    ['retry', 'committed', ['+a', '+m', '+n', '+o'], [], []],
    ['done', 'committed', ['+a', '+m', '+o'], [], []],
    ['leave', 'partial', ['+a', '+m'], [1, 2], [3, 4]],
    ['rollback', 'partial', ['+a', '+m', '-a'], [2], [3, 4]],
  ])(
    'a second release that is refused escalates, and "%s" ends as %s',
    async (action, status, effects, left, unsent) => {
      const { start, target, handle } = engine.newTask();
      target.on('+n', fault.reject);
      await start('script', ['keyed a', 'email m', 'email n', 'email o']);
      const question = await questionOf(handle);
      expect(question).toMatchObject({ kind: 'past_no_return', step: 3, problem: { code: 'declined' } });
      expect(target.effects).toEqual(['+a', '+m']);
      await handle.resolve(question.id, { action, ...operator });
      const outcome = await handle.result();
      expect(outcome.status).toBe(status);
      expect([outcome.leftovers, outcome.unsent].map((list) => list.map(({ step }) => step))).toEqual([left, unsent]);
      expect(target.effects).toEqual(effects);
    },
  );

  test('a cancel between two releases escalates', async () => {
    const { start, target, handle } = engine.newTask();
    const slow = gate();
    target.on('+m', slow);
    await start('script', ['keyed a', 'emailSlowly m', 'email n']);
    await slow.reached;
    await handle.cancel();
    slow.open();
    const question = await questionOf(handle);
    expect(question.message).toContain('The task was cancelled');
    expect(target.effects).toEqual(['+a', '+m']);
    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect((await handle.result()).status).toBe('committed');
    expect(target.effects).toEqual(['+a', '+m', '+n']);
  });

  test('a cancel during the last release is too late', async () => {
    const { start, target, handle } = engine.newTask();
    const slow = gate();
    target.on('+m', slow);
    await start('script', ['keyed a', 'emailSlowly m']);
    await slow.reached;
    await handle.cancel();
    await eventually(async () => (await handle.status()).reason);
    slow.open();
    expect((await handle.result()).status).toBe('committed');
    expect(await handle.status()).toMatchObject({ state: 'committed', reason: undefined });
    expect(target.effects).toEqual(['+a', '+m']);
  });

  test('a tool that opts out of being held gives its result at once, and a later error escalates', async () => {
    const committing = engine.newTask();
    expect((await committing.run('script', ['payout p', 'keyed a'])).output[0]).toEqual({ id: 'p-1' });

    const { start, target, handle } = engine.newTask();
    await start('script', ['keyed a', 'payout p', 'keyed b', 'throw']);
    const question = await questionOf(handle);
    expect(question).toMatchObject({ kind: 'past_no_return', actions: ['rollback', 'leave'] });
    expect(target.effects).toEqual(['+a', '+p', '+b']);
    await handle.resolve(question.id, { action: 'rollback', ...operator });
    expect(await handle.result()).toMatchObject({ status: 'partial', leftovers: [{ tool: 'payout' }] });
    expect(await statesOf(handle)).toEqual(['undone', 'applied', 'undone']);
    expect(target.effects).toEqual(['+a', '+p', '+b', '-b', '-a']);
  });

  test('a cancel during the read before such a tool means that it is not sent', async () => {
    const { start, target, handle } = engine.newTask();
    const slow = gate();
    target.on('read x', slow);
    await start('script', ['search x', 'payout p']);
    await slow.reached;
    await handle.cancel();
    slow.open();
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual([]);
  });
});
