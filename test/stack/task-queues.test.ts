import { randomUUID } from 'node:crypto';
import { activityInfo } from '@temporalio/activity';
import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { operator, questionOf, useEngine } from '../support/harness.js';
import { abort, call } from '../support/scripts.js';
import { fault, tools } from '../support/target.js';

const [payments, unserved] = [`payments-${randomUUID()}`, `unserved-${randomUUID()}`];
const routed = {
  pay: { ...tools.lookedUp, taskQueue: payments, capture: () => activityInfo().taskQueue },
  balance: { ...tools.search, taskQueue: payments },
};
const briefly = { name: unserved, wait: 1500 };
const stranded = {
  ...tools.blind,
  taskQueue: briefly,
  retry: { attempts: 1 },
  compensate: { ...tools.blind.compensate, retry: { attempts: 1 } },
};
const model = scriptedModel([call('keyed', 'a'), call('balance', 'r'), call('pay', 'b'), abort]);
const engine = useEngine({
  tools: { ...tools, ...routed, stranded },
  agents: [defineAgent({ name: 'payer', model, tools: { keyed: tools.keyed, ...routed } })],
});
const toolWorker = (taskQueue, only) =>
  engine.startWorker({ taskQueue, tools: only, agents: [], workflowBundle: undefined });

test("all of a routed tool's functions run on its queue's worker, which needs neither agents nor workflows", async () => {
  await toolWorker(payments, routed);
  const { run, target, handle } = engine.newTask();
  const queues = {};
  const noting = (operation, then = fault.none) =>
    target.on(operation, (land) => ((queues[operation] = activityInfo().taskQueue), then(land)));
  for (const operation of ['+a', '-a', 'read r', '?+b', '-b']) noting(operation);
  noting('+b', fault.loseReply);

  expect((await run('payer', 'Go.')).status).toBe('rolled_back');
  expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  const { taskQueue: main } = engine;
  expect(queues).toEqual({
    '+a': main,
    '-a': main,
    'read r': payments,
    '+b': payments,
    '?+b': payments,
    '-b': payments,
  });
  expect((await handle.status()).steps[2].before).toBe(payments);
});

test('with no worker on its queue, a write fails unsent and a compensation reaches an operator', async () => {
  const first = engine.newTask();
  expect((await first.run('script', ['keyed a', 'stranded b'])).reason.message).toContain(
    `no worker took it from task queue "${unserved}"`,
  );

  const worker = await toolWorker(unserved, { stranded });
  const { run, handle, target } = engine.newTask();
  await run('script', ['stranded b']);
  await worker.shutdown();
  const rollback = engine.watched(await handle.rollback(operator));
  const question = await questionOf(rollback);
  expect(question).toMatchObject({ kind: 'compensation_failed', safeRetry: {} });
  await toolWorker(unserved, { stranded });
  await rollback.resolve(question.id, { action: 'retry', ...operator });
  await rollback.result();
  expect([first.target.effects, target.effects]).toEqual([
    ['+a', '-a'],
    ['+b', '-b'],
  ]);
});

test('two tools of one name cannot share a task queue', async () => {
  const agents = [defineAgent({ name: 'payer', model, tools: { pay: { ...tools.keyed, taskQueue: payments } } })];
  await expect(engine.startWorker({ agents })).rejects.toThrow('has the name and the task queue of another tool');
});
