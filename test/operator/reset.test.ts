import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { collect, eventually, operator, questionOf, statesOf, stuckOf, useEngine } from '../support/harness.js';
import { call, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, gate, tools } from '../support/target.js';

const engine = useEngine({ agents: [defineAgent({ name: 'plain', model: modelFor, tools })] });
const scripted = scriptedTasks(engine);

/** The events to which a run can be reset. */
async function pointsOf(id, runId) {
  const { events } = await engine.temporal.workflow.getHandle(id, runId).fetchHistory();
  return events.filter((event) => event.workflowTaskCompletedEventAttributes).map(({ eventId }) => eventId);
}

/** As the Web UI does it. A negative point counts from the end. */
async function reset(id, point, runId) {
  runId ??= (await engine.temporal.workflow.getHandle(id).describe()).runId;
  await engine.temporal.workflowService.resetWorkflowExecution({
    namespace: engine.temporal.options.namespace,
    workflowExecution: { workflowId: id, runId },
    workflowTaskFinishEventId: (await pointsOf(id, runId)).at(point),
    reason: 'a test',
    requestId: randomUUID(),
  });
  return runId;
}

/** The states under which a filter finds the task. */
async function statesListed(id) {
  const states = [];
  for (const state of ['committed', 'rolled_back', 'interrupted']) {
    const tasks = await collect(engine.tasks.list({ state, endedAfter: new Date(Date.now() - 40_000) }));
    if (tasks.some((task) => task.id === id)) states.push(state);
  }
  return states;
}

const answer = async (handle, action) => handle.resolve((await questionOf(handle)).id, { action, ...operator });

/** Two blind writes, so that any resend would show, and then a wait for an approval. */
async function waiting(id) {
  const task = engine.newTask(id);
  await task.start('script', ['blind a', 'blind b', 'emailIfApproved m']);
  return { ...task, question: await questionOf(task.handle) };
}

describe('a reset past writes', () => {
  test.each([0, 1])('to point %i forgets and doubles none of them, and escalates', async (point) => {
    const { id, handle, target, workflow } = await waiting();
    const result = handle.result();
    await reset(id, point);
    const question = await questionOf(handle);
    expect(question).toMatchObject({ kind: 'reset', actions: ['rollback', 'leave'] });
    expect(await statesOf(handle)).toEqual(['applied', 'applied', 'unsent']);
    await eventually(async () => (await stuckOf(engine, id)).map(({ question }) => question.kind).join() === 'reset');
    await expect(handle.rollback(operator)).rejects.toThrow('was reset and is settling');

    await workflow.signal('manualIntervention', { id: question.id, action: 'rollback', ...operator });
    expect(await result).toMatchObject({ status: 'rolled_back', reason: { kind: 'reset' } });
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('can leave them, and they can still be rolled back later', async () => {
    const { id, handle, target } = await waiting();
    await reset(id, 0);
    await answer(handle, 'leave');
    expect(await handle.result()).toMatchObject({ status: 'partial', leftovers: [{ step: 1 }, { step: 2 }] });
    await engine.watched(await handle.rollback(operator)).result();
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test.each([
    [['blind a', 'blind b'], 'committed', '+a +b'],
    [['blind a', 'blind b', 'throw'], 'rolled_back', '+a +b -b -a'],
  ])('of %j, which had ended, gives the same outcome from every point', async (moves, status, effects) => {
    const { id, run, handle, target } = engine.newTask();
    const outcome = await run('script', moves);
    const { runId } = await handle.status();
    for (const point of (await pointsOf(id)).keys()) {
      await reset(id, point, runId);
      expect(await handle.result()).toEqual(outcome);
    }
    expect([outcome.status, target.effects.join(' ')]).toEqual([status, effects]);
  });

  test('does not commit over writes that a cancel had undone', async () => {
    const { id, start, handle, target } = engine.newTask();
    await start('script', ['blind a', 'wait 1500']);
    await eventually(async () => (await pointsOf(id)).length === 2);
    await handle.cancel();
    await handle.result();
    await reset(id, 1);
    expect([(await handle.result()).status, target.effects]).toEqual(['rolled_back', ['+a', '-a']]);
  });

  test('does not take a write as applied that a late rollback has undone', async () => {
    const { id, run, handle, target } = engine.newTask();
    await run('script', ['blind a']);
    await engine.watched(await handle.rollback(operator)).result();
    await reset(id, -1);
    await engine.temporal.workflow
      .getHandle(id)
      .result()
      .catch(() => undefined);
    expect((await engine.temporal.workflow.getHandle(id).describe()).status.name).toBe('FAILED');
    expect([(await handle.result()).status, target.effects]).toEqual(['rolled_back', ['+a', '-a']]);
  });

  test('while one is on its way settles it, and does not send it again', async () => {
    const { id, start, handle, target } = engine.newTask();
    const slow = gate();
    target.on('+a', slow);
    // The second branch makes a workflow task while the write is out.
    await start('script', [[['lookedUp a'], ['blind b', 'wait 600000']]]);
    await eventually(async () => (await pointsOf(id)).length >= 2);
    await reset(id, -1);
    slow.open();
    await answer(handle, 'rollback');
    await handle.result();
    expect([target.requestsFor('+a').length, target.effects.toSorted()]).toEqual([1, ['+a', '+b', '-a', '-b']]);
  });

  test('twice from the same run knows what the run in between has undone', async () => {
    const { id, handle, target } = await waiting(`it's "odd" \\ ${randomUUID()}`);
    const first = await reset(id, 1);
    target.on('-a', fault.reject);
    await answer(handle, 'rollback');
    expect((await questionOf(handle)).kind).toBe('compensation_failed');
    await reset(id, 1, first);
    await answer(handle, 'rollback');
    expect([(await handle.result()).status, target.effects]).toEqual(['rolled_back', ['+a', '+b', '-b', '-a']]);

    const trail = [];
    for await (const { type, step } of handle.auditTrail())
      if (type === 'step') trail.push(`${step.step} ${step.state}`);
    expect(trail.filter((line) => /applied|undone/.test(line))).toEqual([
      '1 applied',
      '2 applied',
      '2 undone',
      '1 undone',
    ]);
  });

  test('of a run that is itself recovering goes on from what that did', async () => {
    const { id, handle, target } = await waiting();
    await reset(id, 0);
    await questionOf(handle);
    const point = (await pointsOf(id)).length - 1;
    await answer(handle, 'rollback');
    await handle.result();
    await reset(id, point);
    expect([(await handle.result()).status, target.effects]).toEqual(['rolled_back', ['+a', '+b', '-b', '-a']]);
  });

  test('of a late rollback undoes nothing twice', async () => {
    const { run, handle, target } = engine.newTask();
    await run('script', ['blind a', 'blind b']);
    const rollback = engine.watched(await handle.rollback(operator));
    await rollback.result();
    await reset(rollback.id, 0);
    expect([(await rollback.result()).status, target.effects]).toEqual(['rolled_back', ['+a', '+b', '-b', '-a']]);
  });

  test('ends a conversation, whose messages would otherwise be served again', async () => {
    const { id, send, handle, target, workflow } = scripted(call('blind', 'a'), 'Done.', call('blind', 'b'), 'Done.');
    await send('Book a.');
    await send('Book b.');
    await reset(id, 0);
    await expect(workflow.result()).rejects.toMatchObject({ cause: { type: 'WorkflowReset' } });
    await expect(send('Hello?')).rejects.toMatchObject({ name: 'ConversationEnded' });
    expect(target.effects).toEqual(['+a', '+b']);
    await engine.watched(await handle.rollback({ ...operator, request: 'm1' })).result();
    expect(target.effects).toEqual(['+a', '+b', '-a']);
  });

  test("of the user's own workflow does not run its sagas again", async () => {
    const { id, startWorkflow, handle, target, workflow } = engine.newTask();
    await startWorkflow('severalSagas', [['blind a'], ['blind b', 'emailIfApproved m']]);
    await questionOf(handle);
    await reset(id, 0);
    await answer(handle, 'rollback');
    await expect(workflow.result()).rejects.toMatchObject({ cause: { type: 'WorkflowReset' } });
    expect(target.effects).toEqual(['+a', '+b', '-b']);
  });
});

test("the workflow's own code sends nothing after an unsafe reset, even from a saga that it starts later", async () => {
  const { id, startWorkflow, handle, target, workflow } = engine.newTask();
  await startWorkflow('pausesBetween', ['blind a'], ['blind b', 'emailIfApproved m']);
  await questionOf(handle);
  await reset(id, 2);
  await questionOf(handle);
  await sleep(2500);
  await answer(handle, 'rollback');
  await expect(workflow.result()).rejects.toMatchObject({ cause: { type: 'WorkflowReset' } });
  expect(target.effects).toEqual(['+a', '+b', '-b']);
});

describe('with a late rollback that is stuck', () => {
  async function stuckRollback() {
    const task = engine.newTask();
    await task.run('script', ['blind a', 'blind b']);
    task.target.on('-b', fault.reject);
    const rollback = engine.watched(await task.handle.rollback(operator));
    return { ...task, rollback, question: await questionOf(task.handle) };
  }

  test('a reset of the task waits for it, and its question still shows', async () => {
    const { id, handle, target, question } = await stuckRollback();
    await reset(id, 1);
    expect((await questionOf(handle)).id).toBe(question.id);
    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect([(await handle.result()).status, target.effects]).toEqual(['rolled_back', ['+a', '+b', '-b', '-a']]);
  });

  test('a reset of that rollback knows what a reset of the task has undone since', async () => {
    const { id, handle, target, rollback } = await stuckRollback();
    await engine.temporal.workflow.getHandle(rollback.id).terminate();
    await reset(id, 1);
    await answer(handle, 'rollback');
    await handle.result();
    await eventually(async () => `${await statesListed(id)}` === 'rolled_back');
    await reset(rollback.id, -1);
    expect([(await rollback.result()).status, target.effects]).toEqual(['rolled_back', ['+a', '+b', '-b', '-a']]);
  });
});

describe('a reset that drops no write', () => {
  test('leaves the new run as the truth, although the abandoned one is longer', async () => {
    let asked = 0;
    const reads = Array.from({ length: 6 }, (_, n) => call('search', `${n}`));
    const { id, run, handle, target } = scripted(
      call('blind', 'a'),
      () => (asked++ ? call('blind', 'b') : reads),
      'Done.',
    );
    await run();
    await reset(id, 1);
    await handle.result();
    await engine.watched(await handle.rollback(operator)).result();
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('lets the task go on, with its question still listed', async () => {
    const { id, handle, target, question } = await waiting();
    await eventually(async () => (await pointsOf(id)).length >= 4);
    await reset(id, -1);
    expect((await questionOf(handle)).id).toBe(question.id);

    await eventually(async () => (await stuckOf(engine, id)).length === 1);
    await handle.approve(question.id, operator);
    expect([(await handle.result()).status, target.effects]).toEqual(['committed', ['+a', '+b', '+m']]);
    await eventually(async () => (await stuckOf(engine, id)).length === 0);
  });

  test('runs a task again that failed before its first write', async () => {
    let tries = 0;
    const { id, run, handle, target } = scripted(() => (tries++ ? call('blind', 'a') : { tool: 'abort' }), 'Done.');
    await run();
    await reset(id, 0);
    expect([(await handle.result()).status, target.effects]).toEqual(['committed', ['+a']]);
    await eventually(async () => `${await statesListed(id)}` === 'committed');
    await engine.watched(await handle.rollback(operator)).result();
    expect(target.effects).toEqual(['+a', '-a']);
  });
});

test('with no worker, the status after a reset is that of the abandoned run', async () => {
  const taskQueue = randomUUID();
  const worker = await engine.startWorker({ taskQueue });
  const { id, handle } = engine.newTask();
  await engine.temporal.workflow.start('script', {
    workflowId: id,
    taskQueue,
    args: [{ input: ['blind a', 'throw'] }],
  });
  await handle.result();
  await worker.shutdown();
  await reset(id, 1);
  expect(await handle.status()).toMatchObject({ state: 'running', outcome: undefined, steps: [{ state: 'undone' }] });
});
