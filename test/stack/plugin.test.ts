import { randomUUID } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { defineAgent } from 'backstitch';
import { createClient } from 'backstitch/client';
import { scriptedModel } from 'backstitch/testing';
import { BackstitchPlugin, bundleWorkflows } from 'backstitch/worker';
import { z } from 'zod';
import { collect, eventually, questionOf, workflowBundle } from '../support/harness.js';
import { abort, call } from '../support/scripts.js';
import { targetOf, tools } from '../support/target.js';

const logged = [];
const logger = new DefaultLogger('INFO', (entry) => logged.push(entry));
Runtime.install({ logger });

const address = process.env.TEMPORAL_ADDRESS;
const workflowsPath = resolve('test/stack/theirs/workflows.cjs');
const payloadConverterPath = resolve('test/stack/theirs/payload-converter.cjs');
const workflowModules = ['./interceptors.js'];
const agents = [defineAgent({ name: 'quitter', model: scriptedModel([call('keyed', 'a'), abort]), tools })];
const newId = () => `task-${randomUUID()}`;

let connection, nativeConnection;
beforeAll(async () => {
  [connection, nativeConnection] = await Promise.all([
    Connection.connect({ address }),
    NativeConnection.connect({ address }),
  ]);
});
afterAll(() => Promise.all([connection.close(), nativeConnection.close()]));

/** A worker and a client as their owner had them before, with the plugin added. */
function useTheirWorker(optionsOf, definitions = { agents, tools }) {
  const stack = { taskQueue: `test-${randomUUID()}`, workflowsSeen: [], activitiesSeen: [], starts: [] };
  let worker, running;
  beforeAll(async () => {
    const { taskQueue } = stack;
    const options = await optionsOf();
    const noteActivity = ({ info }) => (stack.activitiesSeen.push(info.activityType), {});
    worker = await Worker.create({
      connection: nativeConnection,
      taskQueue,
      activities: { double: async (amount) => amount * 2n },
      sinks: { audit: { saw: { fn: (_, type) => void stack.workflowsSeen.push(type) } } },
      plugins: [new BackstitchPlugin(definitions)],
      ...options,
      interceptors: { activity: [noteActivity], ...options.interceptors },
    });
    running = worker.run();
    const noteStart = { startWithDetails: (input, next) => (stack.starts.push(input.workflowType), next(input)) };
    stack.client = new Client({
      connection,
      dataConverter: options.dataConverter,
      interceptors: { workflow: [noteStart] },
    });
    stack.tasks = await createClient({ client: stack.client, taskQueue });
    stack.start = (type, ...args) => stack.client.workflow.start(type, { workflowId: newId(), taskQueue, args });
  });
  afterAll(() => (worker.shutdown(), running));
  return stack;
}

const dataConverter = { payloadConverterPath };
const bundling = { workflowsPath, payloadConverterPath, workflowInterceptorModules: workflowModules, logger };

describe.each([
  ['bundles at its start', () => ({ workflowsPath, dataConverter, interceptors: { workflowModules } })],
  [
    'has a bundle built ahead of time',
    async () => ({
      dataConverter,
      workflowBundle: await bundleWorkflowCode({ ...bundling, plugins: [new BackstitchPlugin()] }),
    }),
  ],
])('a worker that %s', (_, optionsOf) => {
  const stack = useTheirWorker(optionsOf);

  test('runs its own workflows as before, its fallback too', async () => {
    const own = await stack.start('theirOwn', 20n);
    await own.signal('manualIntervention', 2n);
    expect(await own.result()).toBe(42n);
    expect(await (await stack.start('anything', { input: 1 })).result()).toBe('their fallback for anything');
  });

  test('runs agents and sagas through its interceptors and converter', async () => {
    const [agent, saga] = [newId(), newId()];
    expect((await stack.tasks.run('quitter', { id: agent, input: 'Go.' })).status).toBe('rolled_back');
    const order = await stack.tasks.start('order', { id: saga });
    const { id } = await questionOf(order);
    await stack.client.workflow.getHandle(saga).signal('manualIntervention', { id, action: 'approve', by: 'on-call' });
    expect((await order.result()).output).toEqual(new Date(5));
    await (await order.rollback({ by: 'on-call', reason: 'a mistake' })).result();

    expect([targetOf(agent).effects, targetOf(saga).effects]).toEqual([
      ['+a', '-a'],
      ['+a', '+m', '-a'],
    ]);
    expect(stack.workflowsSeen).toEqual(expect.arrayContaining(['quitter', 'order']));
    expect(stack.starts).toEqual(expect.arrayContaining(['quitter', 'order']));
    expect(stack.activitiesSeen).toEqual(expect.arrayContaining(['double', 'backstitch.write']));
    expect(logged).toContainEqual(expect.objectContaining({ meta: expect.objectContaining({ task: agent }) }));
  });
});

describe('a worker with no fallback of its own', () => {
  const bulky = { ...tools.keyed, input: z.object({ name: z.string(), padding: z.string() }) };
  const stack = useTheirWorker(() => ({ workflowBundle }), { agents, tools: { ...tools, bulky } });

  test('leaves a workflow that it does not know waiting for a newer worker, and does not list it', async () => {
    const newer = await stack.start('notDeployedYet', 1, 2);
    const failed = await eventually(async () =>
      (await newer.fetchHistory()).events.find((event) => event.workflowTaskFailedEventAttributes),
    );
    expect(failed.workflowTaskFailedEventAttributes.failure.message).toContain("named 'notDeployedYet'");
    expect((await newer.describe()).status.name).toBe('RUNNING');

    const byHand = await stack.start('quitter', { input: 'Go.' });
    expect((await stack.tasks.get(byHand.workflowId).result()).status).toBe('rolled_back');
    const listed = (name) => collect(stack.tasks.list({ name }));
    await eventually(async () => (await listed('quitter')).some(({ id }) => id === byHand.workflowId));
    expect(await listed('notDeployedYet')).toEqual([]);
    await newer.terminate();
  });

  test("a client with gRPC's default limit reads a history of over 4 MB, and stays open", async () => {
    const task = await stack.tasks.start('calls', { id: newId(), input: { calls: [] } });
    expect((await task.wait()).state).toBe('committed');

    const large = await stack.tasks.start('writesForEver', { id: newId(), input: { tool: 'bulky', padding: 250_000 } });
    await eventually(() => targetOf(large.id).effects.length >= 10);
    await large.cancel();
    expect((await large.wait()).steps.length).toBeGreaterThanOrEqual(10);
    await stack.tasks.close();
    expect((await stack.client.workflow.getHandle(large.id).describe()).historySize).toBeGreaterThan(4 * 1024 * 1024);
  });

  test('connection settings do not go with a client', async () => {
    await expect(createClient({ client: stack.client, namespace: 'other' })).rejects.toThrow(
      '`namespace` does not go with `client`',
    );
  });
});

test('a history from before the plugin replays with it, and a bundle without it is refused', async () => {
  const taskQueue = `test-${randomUUID()}`;
  const before = await bundleWorkflowCode({ workflowsPath, payloadConverterPath, logger });
  const options = { connection: nativeConnection, taskQueue, dataConverter, workflowBundle: before };
  await expect(Worker.create({ ...options, plugins: [new BackstitchPlugin({ agents })] })).rejects.toThrow(
    'built without Backstitch',
  );

  const worker = await Worker.create({ ...options, activities: { double: async (amount) => amount * 2n } });
  const own = await new Client({ connection, dataConverter }).workflow.start('theirOwn', {
    workflowId: newId(),
    taskQueue,
    args: [1n],
  });
  await own.signal('manualIntervention', 1n);
  expect(await worker.runUntil(own.result())).toBe(3n);
  const replaying = { workflowsPath, dataConverter, plugins: [new BackstitchPlugin()] };
  await Worker.runReplayHistory(replaying, await own.fetchHistory(), own.workflowId);
});

test('a workflow file is bundled where the SDK is not installed, as beside a linked Backstitch', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'backstitch-test-'));
  const file = join(folder, 'workflows.js');
  await writeFile(file, "export { sleep as takesANap } from '@temporalio/workflow';");
  expect((await bundleWorkflows(file).finally(() => rm(folder, { recursive: true }))).code).toContain('takesANap');
});
