import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Client } from '@temporalio/client';
import { createClient } from 'backstitch/client';
import { webhook } from '../../examples/webhook.js';
import {
  collect,
  eventually,
  operator,
  questionOf,
  questionWorkflowOf,
  stuckOf,
  useEngine,
} from '../support/harness.js';
import { useServer } from '../support/serve.js';
import { fault, targetOf } from '../support/target.js';

const posts = [];
const failures = new Map();
const hook = useServer(({ body, headers, reply }) => {
  const { tenant } = body.labels;
  posts.push({ ...body, tenant, key: headers['idempotency-key'] });
  reply(failures.set(tenant, (failures.get(tenant) ?? 0) - 1).get(tenant) >= 0 ? 500 : 200, {});
});
const engine = useEngine({
  labels: ['tenant', 'plan'],
  onQuestion: (notice) => webhook(hook.url)(notice),
  remindAfter: '1s',
  uiUrl: 'https://temporal.example/',
});

async function stuck(context, moves = ['keyed a', 'throw']) {
  const task = engine.newTask();
  task.target.on('-a', fault.reject);
  await task.start('script', moves, { context });
  return { ...task, question: await questionOf(task.handle) };
}
const listed = async (filter, tasks = engine.tasks) =>
  (await collect(tasks.list(filter))).map(({ id, state }) => `${id} ${state}`).sort();
const comesToList = (filter, due, tasks) =>
  eventually(async () => `${await listed(filter, tasks)}` === `${due.toSorted()}`).catch(async () =>
    expect(await listed(filter, tasks)).toEqual(due.toSorted()),
  );

test('tasks are found by state, by outcome and by label', async () => {
  const labels = { tenant: randomUUID() };
  const context = { ...labels, plan: 2, other: 'x' };
  const [committed, rolledBack, terminated, undoneLater] = [1, 2, 3, 4].map(() => engine.newTask());
  await Promise.all([committed, undoneLater].map(({ run }) => run('script', ['keyed a'], { context })));
  await rolledBack.run('script', ['keyed a', 'throw'], { context });
  await terminated.start('script', ['emailIfApproved m'], { context });
  await questionOf(terminated.handle);
  await terminated.workflow.terminate();
  await (await undoneLater.handle.rollback(operator)).result();
  const [escalated, partial] = [await stuck(context), await stuck(context)];
  await partial.handle.resolve(partial.question.id, { action: 'leave', ...operator });
  const approving = await stuck(context, ['emailIfApproved m']);

  const due = {
    committed: [committed],
    rolled_back: [rolledBack, undoneLater],
    partial: [partial],
    interrupted: [terminated],
    escalated: [escalated],
    awaiting_approval: [approving],
    running: [],
  };
  const rows = (state) => due[state].map(({ id }) => `${id} ${state}`);
  await comesToList({ labels }, Object.keys(due).flatMap(rows));
  for (const state of Object.keys(due)) expect(await listed({ labels, state })).toEqual(rows(state).sort());
  expect(await listed({ labels: { ...labels, plan: '3' } })).toEqual([]);
  expect((await collect(engine.tasks.list({ labels, name: 'script' })))[0].labels).toEqual({ ...labels, plan: '2' });

  await eventually(async () => (await collect(engine.tasks.stuck({ labels }))).length === 2);
  expect(await collect(engine.tasks.stuck({ labels, tool: 'keyed' }))).toMatchObject([
    { taskId: escalated.id, question: { id: escalated.question.id, kind: 'compensation_failed', safeRetry: {} } },
  ]);
});

test('a label is text in a query, whatever it holds', async () => {
  const base = randomUUID();
  const tenants = [
    "' OR BackstitchState = 'committed",
    'A"\\%é😀\0&=+',
    'a"\\%é😀\0&=+',
    'x'.repeat(9000),
    `${'x'.repeat(9000)}y`,
  ];
  const tasks = await Promise.all(
    tenants.map(async (odd) => {
      const task = engine.newTask();
      await task.run('script', [], { context: { tenant: base + odd } });
      return task;
    }),
  );
  for (const [index, odd] of tenants.entries())
    await comesToList({ labels: { tenant: base + odd } }, [`${tasks[index].id} committed`]);
  expect((await collect(engine.tasks.list({ labels: { tenant: base + tenants[1] } })))[0].labels.tenant).toBe(
    base + tenants[1],
  );
});

test("a signal to a question's own workflow reaches its task", async () => {
  const { id, handle, question } = await stuck({});
  await eventually(async () => (await stuckOf(engine, id)).length === 1);
  const child = engine.temporal.workflow.getHandle(questionWorkflowOf(id, question));
  await child.signal('manualIntervention', { id: question.id, action: 'retry', ...operator });
  expect((await handle.result()).status).toBe('rolled_back');
});

test.each(['cancel', 'terminate'])("to %s a question's own workflow does not hide the question", async (action) => {
  const { id, question } = await stuck({});
  await eventually(async () => (await stuckOf(engine, id)).length === 1);
  const child = engine.temporal.workflow.getHandle(questionWorkflowOf(id, question));
  const { runId } = await child.describe();
  await child[action]();
  const next = await eventually(() => child.describe().then((now) => now.runId !== runId && now));
  expect(next.status.name).toBe('RUNNING');
});

describe('the notification hook', () => {
  test('gets each question with a link and commands, is reminded while it is open, and no longer', async () => {
    const tenant = randomUUID();
    const mine = () => posts.filter((post) => post.tenant === tenant);
    const { id, handle, question } = await stuck({ tenant });
    await eventually(() => mine().length >= 3);
    expect(
      mine()
        .map(({ reminder, key }) => [reminder, key])
        .slice(0, 2),
    ).toEqual([0, 1].map((n) => [n, `${question.id}:${n}`]));
    expect(mine()[0]).toMatchObject({
      title: `Task ${id} needs a person: compensation failed, keyed, step 1`,
      link: expect.stringMatching(`^https://temporal.example/namespaces/default/workflows/${id}/`),
      commands: { show: `backstitch show ${id}`, retry: `backstitch resolve ${id} ${question.id} retry --reason '…'` },
      question: { input: { name: 'a' }, problem: { code: 'declined' } },
    });

    await handle.resolve(question.id, { action: 'retry', ...operator });
    await engine.temporal.workflow.getHandle(engine.watched({ id: questionWorkflowOf(id, question) }).id).result();
    await eventually(async () => (await stuckOf(engine, id)).length === 0);
  });

  test('hears of an approval that is answered at once', async () => {
    const tenant = randomUUID();
    const { handle, question } = await stuck({ tenant }, ['emailIfApproved m']);
    await handle.approve(question.id, operator);
    await eventually(() => posts.find((post) => post.tenant === tenant && post.commands.approve));
  });

  test('is tried again if it fails, and meanwhile neither hides nor holds up the escalation', async () => {
    const [flaky, broken] = [randomUUID(), randomUUID()];
    failures.set(flaky, 1).set(broken, 1000);
    const [, { id, handle, question }] = await Promise.all([flaky, broken].map((tenant) => stuck({ tenant })));
    await eventually(() => posts.filter(({ tenant, reminder }) => tenant === flaky && reminder === 0).length === 2);
    await eventually(async () => (await stuckOf(engine, id)).length === 1);
    expect(engine.logs.some((line) => line.task === id && line.msg.startsWith('onQuestion failed'))).toBe(true);

    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect((await handle.result()).status).toBe('rolled_back');
    await eventually(async () => (await stuckOf(engine, id)).length === 0);
  });
});

// It registers a namespace, which is not for someone else's server.
(process.env.BACKSTITCH_TEST_SERVER ? describe : describe.skip)('on a namespace without search attributes', () => {
  const namespace = `bare-${randomUUID()}`;
  let tasks;
  beforeAll(async () => {
    await engine.temporal.workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86400 },
    });
    tasks = await createClient({ namespace, taskQueue: engine.taskQueue });
    await eventually(() => collect(tasks.stuck()).catch(() => undefined));
    await engine.startWorker({ namespace });
  });
  afterAll(() => tasks.close());

  test('tasks run, stuck ones are found, and after the set-up the rest can be filtered', async () => {
    const context = { tenant: 'acme' };
    expect((await tasks.run('script', { id: 'fine', input: ['keyed a', 'keyed b'], context })).status).toBe(
      'committed',
    );
    targetOf('stuck').on('-a', fault.reject);
    await tasks.start('script', { id: 'stuck', input: ['keyed a', 'throw'], context });
    await comesToList({}, ['fine ended', 'stuck escalated'], tasks);
    expect(await collect(tasks.stuck({ labels: context }))).toMatchObject([{ taskId: 'stuck' }]);
    await expect(listed({ state: 'committed' }, tasks)).rejects.toThrow('backstitch setup');

    expect([await tasks.setUp(), await tasks.setUp()]).toEqual([['BackstitchState', 'BackstitchLabels'], []]);
    await comesToList({}, ['fine ended', 'stuck escalated'], tasks);
    await comesToList({ state: 'escalated' }, ['stuck escalated'], tasks);
  });

  test('a task with no trouble makes as many round trips as with them', async () => {
    const { id, run } = engine.newTask();
    await run('script', ['keyed a', 'keyed b'], { context: { tenant: 'acme' } });
    const trips = async (client, workflowId) =>
      (await client.workflow.getHandle(workflowId).fetchHistory()).events.filter(
        (event) => event.workflowTaskCompletedEventAttributes || event.activityTaskScheduledEventAttributes,
      ).length;
    const bare = new Client({ connection: engine.temporal.connection, namespace });
    expect([await trips(engine.temporal, id), await trips(bare, 'fine')]).toEqual([5, 5]);
  });
});
