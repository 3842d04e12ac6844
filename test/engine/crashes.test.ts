import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, test } from '@jest/globals';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { Unavailable } from 'backstitch';
import { pino } from 'pino';
import { Registry } from '../../dist/activities/registry.js';
import { temporalActivities } from '../../dist/activities/temporal-activities.js';
import { connect } from '../../dist/protocol/connection.js';
import { eventually, operator, questionOf, statesOf, useEngine, workflowBundle } from '../support/harness.js';
import { useServer } from '../support/serve.js';
import { fault, gate, targetOf, tools } from '../support/target.js';
import { startWorkerProcess } from '../support/worker-processes.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });

const engine = useEngine({}, { worker: false });
const targets = useServer(async ({ url, headers, body, reply }) => {
  const target = targetOf(body.taskId);
  const call = { key: body.key ?? headers['idempotency-key'] };
  try {
    reply(
      200,
      await (url === '/write' ? target.write(body.operation, call, body) : target.lookUp(body.operation, call)),
    );
  } catch {
    reply(400, {});
  }
});

let workers = [];
afterEach(async () => {
  await Promise.all(workers.map((worker) => worker.end('SIGKILL')));
  workers = [];
});

const startWorker = (more) =>
  startWorkerProcess(workers, { ...more, TEMPORAL_TASK_QUEUE: engine.taskQueue, TARGET_URL: targets.url });

/** Runs workflows and their local activities, and leaves every write for some other worker. */
async function startWorkerWithoutWrites() {
  const { connection, namespace } = await connect({}, (settings) => NativeConnection.connect(settings));
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue: engine.taskQueue,
    workflowBundle,
    activities: temporalActivities({ registry: await Registry.load({ tools }), log: pino({ enabled: false }) }, {}),
    sinks: { backstitch: { observe: { fn() {} } } },
    enableNonLocalActivities: false,
  });
  const running = worker.run().finally(() => connection.close());
  const end = () => (worker.getState() === 'RUNNING' && worker.shutdown(), running);
  workers.push({ end });
  return { stop: end };
}

/** A fault that lands the request, and then kills the worker before it can hear. */
function killing(worker) {
  let done;
  const killed = new Promise((resolve) => (done = resolve));
  const kill = async (land) => {
    land();
    await worker.end('SIGKILL');
    done();
    return {};
  };
  return Object.assign(kill, { killed });
}

test('a worker dies with writes of every sort in flight, and a new one settles each with one effect, and keeps a lock', async () => {
  const worker = await startWorker();
  const cases = ['keyed', 'lookedUp'].flatMap((tool) =>
    ['+b', '-b'].flatMap((operation) => [true, false].map((landed) => ({ tool, operation, landed }))),
  );
  const tasks = await Promise.all(
    cases.map(async ({ tool, operation, landed }) => {
      const task = engine.newTask();
      const reached = new Promise((resolve) =>
        task.target.on(operation, (land) => {
          resolve(landed && land());
          return new Promise(() => {});
        }),
      );
      await task.start('script', ['keyed a', `${tool} b`, 'keyed c', 'throw']);
      await reached;
      return task;
    }),
  );
  const [holder, waiter, silence] = [engine.newTask(), engine.newTask(), gate()];
  holder.target.on('+x', silence);
  await holder.start('script', ['locked r', 'keyed x', 'throw']);
  await silence.reached;
  await waiter.start('script', ['locked r']);
  await eventually(async () => (await waiter.handle.status()).locks[0]?.holder);

  await worker.end('SIGKILL');
  await startWorker();
  for (const { handle, target } of tasks) {
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '+b', '+c', '-c', '-b', '-a']);
  }
  expect((await waiter.handle.result()).status).toBe('committed');
  expect(waiter.target.requestsFor('+r')[0].at).toBeGreaterThan(holder.target.requestsFor('-r')[0].at);
});

test('a write with no way to settle it is not sent again after a crash, and status needs no worker', async () => {
  const { start, handle, target, workflow } = engine.newTask();
  const crash = killing(await startWorker());
  target.on('+b', crash);
  await start('script', ['keyed a', 'blind b']);
  await crash.killed;
  expect(await statesOf(handle)).toEqual(['applied', 'sending']);

  const second = await startWorker();
  const question = await questionOf(handle);
  await second.end('SIGKILL');
  expect((await handle.status()).questions).toEqual([question]);
  await workflow.signal('manualIntervention', { id: question.id, action: 'applied', output: { id: 'b' }, ...operator });

  await startWorker();
  expect((await handle.result()).status).toBe('committed');
  expect(target.effects).toEqual(['+a', '+b']);
});

test("after a crash, the model's decision stands, and its write is the one that is undone", async () => {
  const { start, handle, target } = engine.newTask();
  const worker = await startWorker();
  const first = `0-${worker.lines[0].pid}`;
  const crash = killing(worker);
  target.on(`+${first}`, crash);
  await start('fickle', 'Go.');
  await crash.killed;
  const second = `1-${(await startWorker()).lines[0].pid}`;
  expect((await handle.result()).status).toBe('rolled_back');
  expect(target.effects).toEqual([`+${first}`, `+${second}`, `-${second}`, `-${first}`]);
});

test('a frozen worker that wakes up does not send an attempt that the task has given up on', async () => {
  const { start, handle, target } = engine.newTask();
  const read = gate();
  target.on('read x', read);
  await startWorkerWithoutWrites();
  await start('script', ['search x', 'lookedUp a']);
  await read.reached;

  // The server hands the write to the open poll of a worker that is frozen.
  const frozen = await startWorker();
  const activityQueue = {
    namespace: engine.temporal.options.namespace,
    taskQueue: { name: engine.taskQueue },
    taskQueueType: 2,
  };
  await eventually(async () => {
    const { pollers } = await engine.temporal.workflowService.describeTaskQueue(activityQueue);
    return pollers.some(({ identity }) => identity.startsWith(`${frozen.lines[0].pid}@`));
  });
  frozen.signal('SIGSTOP');
  read.open();
  await eventually(async () => (await statesOf(handle))[1] === 'unknown');
  frozen.signal('SIGCONT');

  expect((await handle.result()).status).toBe('committed');
  const refusal = frozen.lines.find(({ msg }) => msg === 'call refused');
  expect(refusal).toMatchObject({
    attempt: 1,
    error: { message: expect.stringContaining('its time limit had passed') },
  });
  expect(target.requestsFor('+a')).toHaveLength(1);
  expect(target.effects).toEqual(['+a']);
});

test('an attempt that only waited in the queue for longer than its time limit is sent', async () => {
  const { start, handle, target } = engine.newTask();
  const workflowsOnly = await startWorkerWithoutWrites();
  await start('script', ['blind a']);
  await eventually(async () => (await statesOf(handle))[0] === 'sending');
  await workflowsOnly.stop();
  await sleep(2000);
  await startWorker();
  await handle.result();
  expect((await handle.status()).steps).toMatchObject([{ state: 'applied', attempts: 1 }]);
  expect(target.effects).toEqual(['+a']);
});

test('at SIGTERM a worker lets a slow write finish, so that its outcome is known, and exits with 0', async () => {
  const { start, handle, target } = engine.newTask();
  const worker = await startWorker();
  const slow = gate(fault.landAfter(10_000));
  target.on('+a', slow);
  await start('script', ['keyed a', 'keyed b']);
  await slow.reached;
  const exited = worker.end('SIGTERM');
  slow.open();
  expect(await exited).toEqual([0, null]);
  expect((await statesOf(handle))[0]).toBe('applied');

  await startWorker();
  expect((await handle.result()).status).toBe('committed');
  expect(target.requests.map(({ operation }) => operation)).toEqual(['+a', '+b']);
});

test("a task keeps a tool's recorded policy when the next worker has another", async () => {
  const { start, handle, target } = engine.newTask();
  const before = await engine.startWorker();
  target.on('-a', fault.reject);
  await start('script', ['keyed a', 'keyed b', 'throw']);
  const question = await questionOf(handle);
  await before.shutdown();

  const after = await engine.startWorker({ tools: { keyed: tools.note } });
  await handle.resolve(question.id, { action: 'retry', ...operator });
  expect((await questionOf(handle)).problem.message).toContain('the worker has no `compensate` for it');
  expect(target.effects).toEqual(['+a', '+b', '-b']);
  await after.shutdown();
});

test('a held call is not sent when its retry falls due together with a cancel', async () => {
  const { start, handle, target } = engine.newTask();
  const before = await engine.startWorker();
  target.on('+m', () => Promise.reject(new Unavailable('Later.', { retryAfter: '4s' })));
  await start('script', ['keyed a', 'email m']);
  await eventually(
    async () =>
      (await engine.temporal.workflow.getHandle(handle.id).fetchHistory()).events.at(-1).timerStartedEventAttributes,
  );
  await before.shutdown();
  await sleep(5000);
  await handle.cancel();
  const after = await engine.startWorker();
  expect((await handle.result()).status).toBe('rolled_back');
  expect(target.effects).toEqual(['+a', '-a']);
  await after.shutdown();
});

test('a model call that dies with its worker, after its workflow task was renewed, is made again', async () => {
  const { start, handle, target, workflow } = engine.newTask();
  const worker = await startWorker({ HANG_AT_TURN: '1' });
  await start('fickle', 'Go.');
  const renewals = async () => {
    const { events } = await workflow.fetchHistory();
    return events
      .slice(events.findIndex((event) => event.activityTaskCompletedEventAttributes))
      .some((event) => event.workflowTaskCompletedEventAttributes);
  };
  await eventually(() => target.effects.length === 1);
  await sleep(1000);
  await eventually(renewals);
  await worker.end('SIGKILL');
  await startWorker();
  expect((await handle.result()).reason.kind).toBe('aborted');
  expect(target.effects.map((effect) => effect.slice(0, 2))).toEqual(['+0', '+1', '-1', '-0']);
});

test('a task that began eagerly outlives its worker, which dies during the read that came with the first reply', async () => {
  const { id, handle, target, workflow } = engine.newTask();
  const silence = gate();
  target.on('?x', silence);
  const worker = await startWorker({ START_READER: id });
  await silence.reached;
  await worker.end('SIGKILL');
  const { events } = await workflow.fetchHistory();
  expect(events[0].workflowExecutionStartedEventAttributes.eagerExecutionAccepted).toBe(true);
  expect(events.filter((event) => event.markerRecordedEventAttributes)).toEqual([]);

  await startWorker();
  expect((await handle.result()).status).toBe('committed');
  expect(target.requests.map(({ operation }) => operation)).toEqual(['?x', '?x', '+a']);
  expect(await statesOf(handle)).toEqual(['read', 'applied']);
});

test("a worker dies during a held call, a conversation's write and a model's undo, and each has one effect", async () => {
  const worker = await startWorker();
  const saga = ({ start, handle }) => start('script', ['keyed a', 'email m', 'email n']).then(() => handle.result());
  const chat = async ({ id }) => (await engine.tasks.send('undoer', { id, messageId: 'm', text: 'Go.' })).outcome;
  const cases = [
    { run: saga, operation: '+m', effects: ['+a', '+m', '+n'] },
    { run: chat, operation: '+b', effects: ['+a', '+b', '-b'] },
    { run: chat, operation: '-b', effects: ['+a', '+b', '-b'] },
  ].flatMap((each) => [true, false].map((landed) => ({ ...each, landed, task: engine.newTask() })));

  const reached = cases.map(({ task, operation, landed }) => {
    const silence = gate();
    task.target.on(operation, (land) => (landed && land(), silence()));
    return silence.reached;
  });
  const outcomes = cases.map(({ run, task }) => run(task));
  await Promise.all(reached);
  await worker.end('SIGKILL');
  await startWorker();
  for (const [index, { task, effects }] of cases.entries()) {
    expect((await outcomes[index]).status).toBe('committed');
    expect(task.target.effects).toEqual(effects);
  }
});

test('a worker dies during a late rollback, before and after a compensation lands, and each has one effect', async () => {
  const worker = await startWorker();
  const tasks = await Promise.all(
    [true, false].map(async (landed) => {
      const task = engine.newTask();
      await task.run('script', ['lookedUp a', 'lookedUp b', 'lookedUp c']);
      const silence = gate();
      task.target.on('-b', (land) => (landed && land(), silence()));
      engine.watched(await task.handle.rollback(operator));
      await silence.reached;
      return task;
    }),
  );
  await worker.end('SIGKILL');
  await startWorker();
  for (const { handle, target } of tasks) {
    expect([(await handle.result()).status, target.effects.join(' ')]).toEqual(['rolled_back', '+a +b +c -c -b -a']);
  }
});
