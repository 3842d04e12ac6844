import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { eventually, operator, questionOf, statesOf, useEngine } from '../support/harness.js';
import { fault, gate } from '../support/target.js';

const engine = useEngine();
const temporalStatus = async (workflow) => (await workflow.describe()).status.name;
const reaches = (handle, state) => eventually(async () => (await handle.status()).state === state);

describe('the outcome', () => {
  test('a task that commits is Completed, and has its output', async () => {
    const { run, target, workflow } = engine.newTask();
    expect(await run('script', ['search x', 'keyed a', 'note n'])).toEqual({
      status: 'committed',
      output: [{ found: 'x' }, { id: 'a-1' }, { id: 'n-2' }],
      kept: [{ step: 3, tool: 'note', key: target.requests[2].key }],
      leftovers: [],
      unsent: [],
      failed: [],
    });
    expect(await temporalStatus(workflow)).toBe('COMPLETED');
  });

  test('a plain throw undoes the writes in reverse, keeps `keep` steps, and is not Completed', async () => {
    const { run, target, workflow, handle } = engine.newTask();
    expect(await run('script', ['keyed a', 'note n', 'blind b', 'search x', 'upsert c', 'throw'])).toMatchObject({
      status: 'rolled_back',
      reason: { kind: 'error', message: 'The saga changed its mind.' },
      kept: [{ step: 2, tool: 'note' }],
      leftovers: [],
    });
    expect(target.effects).toEqual(['+a', '+n', '+b', '+c', '-c', '-b', '-a']);
    expect(await statesOf(handle)).toEqual(['undone', 'applied', 'undone', 'read', 'undone']);
    expect(await temporalStatus(workflow)).toBe('FAILED');
  });

  test("a refused write rolls back with the target's code, and is itself not undone", async () => {
    const { run, target } = engine.newTask();
    target.on('+c', fault.reject);
    const { reason } = await run('script', ['keyed a', 'keyed b', 'keyed c']);
    expect(reason).toMatchObject({ kind: 'step_failed', step: 3, code: 'declined' });
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('a thrown value that is not an error rolls back too', async () => {
    const { run, target } = engine.newTask();
    expect((await run('throwsOddly')).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test("a rollback that the user's workflow does not catch fails that workflow", async () => {
    const { startWorkflow, workflow, handle } = engine.newTask();
    await startWorkflow('ignoresItsOutcome', ['keyed a', 'throw']);
    expect((await handle.result()).status).toBe('rolled_back');
    expect(await temporalStatus(workflow)).toBe('FAILED');
  });

  test('a terminated task has no outcome, and lists the writes that stand', async () => {
    const { start, target, workflow, handle } = engine.newTask();
    const slow = gate();
    target.on('+c', slow);
    await start('script', ['keyed a', 'keyed b', 'keyed c']);
    await slow.reached;
    await workflow.terminate();
    slow.open();
    await expect(handle.result()).rejects.toMatchObject({
      name: 'TaskInterrupted',
      message: expect.stringContaining('keyed, step 1; keyed, step 2; keyed, step 3'),
    });
    expect(await handle.status()).toMatchObject({
      state: 'interrupted',
      steps: [{ state: 'applied', output: { id: 'a-1' } }, { state: 'applied' }, { state: 'unknown' }],
    });
  });
});

describe('cancellation', () => {
  test('a cancel after two writes, and another during the rollback, leave both undone in reverse', async () => {
    const { start, target, handle, workflow } = engine.newTask();
    const slowUndo = gate();
    target.on('-b', slowUndo);
    await start('script', ['keyed a', 'keyed b', 'sleep 600000']);
    await eventually(() => target.effects.length === 2);
    await handle.cancel();
    await slowUndo.reached;
    await handle.cancel();
    slowUndo.open();
    expect(await handle.result()).toMatchObject({ status: 'rolled_back', reason: { kind: 'cancelled' } });
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
    expect(await temporalStatus(workflow)).toBe('CANCELLED');
  });

  test('a first cancel that comes during a rollback does not stop it', async () => {
    const { start, target, handle } = engine.newTask();
    const slowUndo = gate(fault.unavailable);
    target.on('-b', slowUndo);
    await start('script', ['keyed a', 'keyed b', 'throw']);
    await slowUndo.reached;
    await handle.cancel();
    slowUndo.open();
    expect(await handle.result()).toMatchObject({ status: 'rolled_back', reason: { kind: 'error' } });
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('after a cancel during a slow charge, the refund waits for the charge', async () => {
    const { start, target, handle } = engine.newTask();
    const slow = gate();
    target.on('+b', slow);
    await start('script', ['keyed a', 'keyed b', 'keyed c']);
    await slow.reached;
    await handle.cancel();
    await sleep(1000);
    expect(target.effects).toEqual(['+a']);
    expect((await handle.status()).state).toBe('rolling_back');
    slow.open();
    await handle.result();
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('saga code that swallows the cancel and goes on calling sends nothing', async () => {
    const { start, target, handle } = engine.newTask();
    const slow = gate();
    target.on('+a', slow);
    await start('catchesEverything');
    await slow.reached;
    await handle.cancel();
    slow.open();
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test("a scope of the saga's own cannot abandon a write in flight", async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.landAfter(1500));
    expect((await run('cancelsItsOwnStep')).output).toEqual({ id: 'a-1' });
  });

  test("cancelling the user's workflow undoes its open task and no earlier one", async () => {
    const { startWorkflow, target, handle, workflow } = engine.newTask();
    await startWorkflow('severalSagas', [['keyed a'], ['keyed b', 'sleep 600000'], ['keyed c']]);
    await eventually(() => target.effects.length === 2);
    await handle.cancel();
    await handle.result();
    expect(target.effects).toEqual(['+a', '+b', '-b']);
    expect(await temporalStatus(workflow)).toBe('CANCELLED');
  });

  test('a cancel after the commit changes nothing', async () => {
    const { run, handle, target } = engine.newTask();
    await run('script', ['keyed a']);
    await handle.cancel();
    expect((await handle.result()).status).toBe('committed');
    expect(target.effects).toEqual(['+a']);
  });
});

describe('the deadline', () => {
  test('rolls back a task that is still working', async () => {
    const { run, target } = engine.newTask();
    const outcome = await run('script', ['keyed a', 'sleep 600000'], { deadline: '2s' });
    expect(outcome).toMatchObject({ status: 'rolled_back', reason: { kind: 'deadline' } });
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('does not count time spent waiting for a person', async () => {
    const { start, handle, target } = engine.newTask();
    await start('script', ['emailIfApproved m'], { deadline: '3s' });
    const question = await questionOf(handle);
    await sleep(4000);
    await handle.approve(question.id, operator);
    expect((await handle.result()).status).toBe('committed');
    expect(target.effects).toEqual(['+m']);
  });
});

describe('parallel steps', () => {
  test('run at the same time, and are undone in the reverse of the order in which they landed', async () => {
    const { start, target, handle } = engine.newTask();
    const slow = gate();
    target.on('+a', slow);
    await start('script', [[['keyed a'], ['keyed b', 'keyed c']], 'throw']);
    await eventually(async () => (await statesOf(handle))[2] === 'applied');
    slow.open();
    await handle.result();
    expect(target.effects).toEqual(['+b', '+c', '+a', '-a', '-c', '-b']);
  });

  test("when one branch fails, another's next write is never sent", async () => {
    const { start, target, handle } = engine.newTask();
    const [slow, failing] = [gate(), gate(fault.reject)];
    target.on('+a', slow).on('+x', failing);
    await start('script', [[['keyed a', 'keyed b'], ['keyed x']]]);
    await Promise.all([slow.reached, failing.reached]);
    failing.open();
    await reaches(handle, 'rolling_back');
    slow.open();
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.requests.map(({ operation }) => operation).sort()).toEqual(['+a', '+x', '-a']);
  });

  test('reads that finish out of order each reach their own branch', async () => {
    const { run, target } = engine.newTask();
    target.on('read a', fault.landAfter(400)).on('read b', fault.landAfter(200));
    const branches = ['a', 'b', 'c'].map((name) => [`search ${name}`, `keyed ${name}`]);
    const { output } = await run('script', [branches]);
    expect(output[0].map(([read, write]) => read.found + write.id[0])).toEqual(['aa', 'bb', 'cc']);
  });

  test('sagas that run side by side in one workflow have their own ledgers and questions', async () => {
    const { startWorkflow, target, handle } = engine.newTask();
    target.on('-a', fault.reject);
    const workflow = await startWorkflow('severalSagas', [['keyed a', 'throw'], ['keyed b']], { parallel: true });
    await handle.resolve((await questionOf(handle)).id, { action: 'retry', ...operator });
    expect(await workflow.result()).toEqual(['rolled_back', 'committed']);
    expect(target.effects.toSorted()).toEqual(['+a', '+b', '-a']);
  });
});

describe('a missing await', () => {
  test('the commit waits for the steps in flight', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.landAfter(500));
    expect((await run('forgetsAwait')).status).toBe('committed');
    expect(target.effects).toEqual(['+b', '+a']);
  });

  test.each([0, 1500])('a failure that nobody awaited rolls back (the saga returns after %i ms)', async (pause) => {
    const { run, target } = engine.newTask();
    target.on('+b', fault.reject);
    expect(await run('forgetsAwait', pause)).toMatchObject({ status: 'rolled_back', reason: { step: 2 } });
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('a call after the saga has returned is not sent, and half of the work is not committed', async () => {
    const { run, target } = engine.newTask();
    expect((await run('forEachAsync')).reason.message).toMatch(/An await is missing/);
    expect(target.effects.toSorted()).toEqual(['+a', '+b', '-a', '-b']);
  });
});

describe('a workflow that ends while a task is open', () => {
  const undoneInFull = (target, ...names) =>
    expect(target.effects.toSorted()).toEqual(['+', '-'].flatMap((sign) => names.map((name) => sign + name)));

  test('rolls it back first when a saga beside it fails', async () => {
    const { startWorkflow, target, handle } = engine.newTask();
    await startWorkflow('sideBySide', [
      ['keyed a', 'sleep 600000'],
      ['keyed b', 'sleep 500', 'throw'],
    ]);
    await handle.result();
    undoneInFull(target, 'a', 'b');
    expect((await handle.statuses()).map(({ state }) => state)).toEqual(['rolled_back', 'rolled_back']);
  });

  test('waits for the slower rollback after a cancel', async () => {
    const { startWorkflow, target, handle } = engine.newTask();
    target.on('-c', fault.landAfter(1000));
    await startWorkflow('sideBySide', [
      ['keyed a', 'sleep 600000'],
      ['keyed b', 'keyed c', 'sleep 600000'],
    ]);
    await eventually(() => target.effects.length === 3);
    await handle.cancel();
    await handle.result();
    undoneInFull(target, 'a', 'b', 'c');
  });

  test('rolls it back and fails, if it returned without awaiting it', async () => {
    const { startWorkflow, target, handle, workflow } = engine.newTask();
    await startWorkflow('leavesItRunning', ['keyed a', 'sleep 600000']);
    await handle.result();
    undoneInFull(target, 'a');
    expect(await temporalStatus(workflow)).toBe('FAILED');
  });

  test('cannot be a saga, since one saga inside another is refused', async () => {
    const { run, target } = engine.newTask();
    expect((await run('nested')).reason.message).toContain('cannot run inside a saga');
    undoneInFull(target, 'a');
  });
});

test("a stop does not reject a timer that the saga's code has yet to await", async () => {
  const { run, target } = engine.newTask();
  target.on('+a', (land) => sleep(2500).then(() => fault.loseReply(land)));
  expect((await run('keepsATimer', undefined, { deadline: '1s' })).status).toBe('rolled_back');
  expect(target.effects).toEqual(['+a', '-a']);
});

test('a task whose code cannot go on says why', async () => {
  const { start, handle } = engine.newTask();
  await start('leavesARejection');
  expect(await handle.wait()).toMatchObject({ state: 'running', error: expect.stringContaining('Nobody awaits this') });
});

test("one task's steps in flight do not hold up the rollback of another", async () => {
  const { startWorkflow, target, handle } = engine.newTask();
  const slow = gate();
  const names = Array.from({ length: 20 }, (_, n) => `s${n}`);
  for (const name of names) target.on(`+${name}`, slow);
  await startWorkflow('sideBySide', [
    ['sleep 200', names.map((name) => [`keyed ${name}`])],
    ['keyed x', 'sleep 2500', 'keyed y'],
  ]);
  await sleep(4000);
  await handle.cancel();
  await eventually(() => target.effects.includes('-x'));
  expect(target.effects).toEqual(['+x', '-x']);
  slow.open();
  await handle.result();
});
