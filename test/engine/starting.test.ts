import { describe, expect, jest, test } from '@jest/globals';
import { Client } from '@temporalio/client';
import { defineAgent } from 'backstitch';
import { createClient } from 'backstitch/client';
import { scriptedModel } from 'backstitch/testing';
import { createWorker } from 'backstitch/worker';
import getPort from 'get-port';
import { z } from 'zod';
import { collect, eventually, useEngine } from '../support/harness.js';
import { gate, tools } from '../support/target.js';

const prompts = [];
const booker = defineAgent({
  name: 'booker',
  input: z.object({ city: z.string() }),
  instructions: ({ tenant }) => `Serve ${tenant.toUpperCase()}.`,
  model: ({ tenant }) =>
    scriptedModel(({ turn, prompt }) => {
      prompts.push({ tenant, prompt });
      return [{ tool: 'search', args: { name: 'x' } }, { tool: 'keyed', args: { name: 'a' } }, tenant][turn];
    }),
  tools: {
    keyed: tools.keyed,
    search: {
      ...tools.search,
      cache: true,
      execute: async (input, call) => ({ ...(await tools.search.execute(input, call)), owner: call.context.tenant }),
      entities: ({ owner }) => ({ owner }),
    },
  },
});
const engine = useEngine({
  agents: [booker],
  context: z.object({ tenant: z.string().default('none'), user: z.string().optional() }),
  labels: ['user'],
});

describe('one id, one task', () => {
  test('an id that is submitted many times at once is one task, and later gives its outcome', async () => {
    const { run, target } = engine.newTask();
    const outcomes = await Promise.all(Array.from({ length: 5 }, () => run('script', ['keyed a'])));
    outcomes.push(await run('script', ['keyed a']));
    expect(new Set(outcomes.map(({ output }) => output[0].id))).toEqual(new Set(['a-1']));
    expect(target.requests).toHaveLength(1);
  });

  test('a task that rolled back is not run again', async () => {
    const { run, target } = engine.newTask();
    expect(await run('script', ['keyed a', 'throw'])).toEqual(await run('script', ['keyed a', 'throw']));
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('other input, another context or another name under it is refused, and field order is not a difference', async () => {
    const { run, start, target } = engine.newTask();
    const context = { tenant: 'acme' };
    await run('validated', { name: 'a', cents: 1 }, { context });
    await run('validated', { cents: 1, name: 'a' }, { context });
    const conflict = (text) => ({ name: 'TaskConflict', message: expect.stringContaining(text) });
    await expect(start('validated', { name: 'a', cents: 2 }, { context })).rejects.toMatchObject(
      conflict('other input'),
    );
    await expect(start('validated', { name: 'a', cents: 1 })).rejects.toMatchObject(conflict('another context'));
    await expect(start('script', [], { context })).rejects.toMatchObject(conflict('as validated'));
    expect(target.requests).toHaveLength(1);
  });
});

describe('a start that cannot work is refused before anything is written', () => {
  test.each([
    [
      'an unknown agent',
      'boker',
      'Lisbon',
      {},
      /no agent, and no exported saga, named "boker". Its agents: booker. Its sagas: .*script/,
    ],
    ["an agent's invalid input", 'booker', { city: 7 }, {}, /Invalid input for booker: city: .*expected string/],
    ["a saga's invalid input", 'validated', { name: 'a', cents: 1.5 }, {}, /Invalid input for validated: cents: /],
    ['an invalid context', 'script', ['keyed a'], { context: { tenant: 7 } }, /Invalid context for script: tenant: /],
    ['a deadline without a unit', 'script', ['keyed a'], { deadline: '30' }, /deadline, expected milliseconds or text/],
    ['oversized input', 'script', ['x'.repeat(300_000)], {}, /input cannot be stored, as it takes \d+ bytes/],
    ['an empty id', 'script', ['keyed a'], { id: '' }, /needs an id/],
  ])('%s', async (_, name, input, rest, message) => {
    const { run, target } = engine.newTask();
    await expect(run(name, input, rest)).rejects.toMatchObject({
      name: 'TaskRefused',
      message: expect.stringMatching(message),
    });
    expect(target.requests).toEqual([]);
  });

  test("Temporal's own tools can start a task with plain JSON, and are told if its shape is wrong", async () => {
    const [right, wrong] = [engine.newTask(), engine.newTask()];
    const workflow = await right.startWorkflow('script', { input: ['keyed a'] });
    expect(await workflow.result()).toMatchObject({ status: 'committed', output: [{ id: 'a-1' }] });
    await wrong.startWorkflow('script', ['keyed a']);
    await expect(wrong.handle.result()).rejects.toThrow('takes one object, with "input"');
    expect((await wrong.handle.status()).state).toBe('refused');
  });
});

describe('the client', () => {
  test('names a task that does not exist', async () => {
    const { id, handle } = engine.newTask();
    const calls = [handle.status(), handle.result(), handle.wait(), handle.cancel(), handle.approve('x', { by: 'me' })];
    for (const { reason } of await Promise.allSettled(calls)) {
      expect(reason).toMatchObject({ name: 'TaskNotFound', message: expect.stringContaining(id) });
    }
  });

  test('watch yields each step as it changes and then the outcome, and goes on from a cursor', async () => {
    const { start, handle, target } = engine.newTask();
    const slow = gate();
    target.on('+b', slow);
    await start('script', ['keyed a', 'keyed b']);
    const words = ({ type, step, outcome }) => (step ? `${step.step} ${step.state}` : (outcome?.status ?? type));
    const seen = [];
    for await (const event of handle.watch()) if (seen.push(event) === 4) break;
    slow.open();
    for await (const event of handle.watch({ cursor: seen[3].cursor })) seen.push(event);
    expect(seen.map(words)).toEqual(['task', '1 sending', '1 applied', '2 sending', '2 applied', 'committed']);
    await expect(handle.watch({ cursor: '3' }).next()).rejects.toThrow('not a cursor');
  });

  test('goes on waiting when the server turns its long poll away', async () => {
    const refusal = Object.assign(new Error('8 RESOURCE_EXHAUSTED'), {
      code: 8,
      details: 'poller limit',
      metadata: { get: () => [] },
    });
    const { id, run } = engine.newTask();
    await run('script', ['keyed a']);
    const polls = jest.spyOn(engine.temporal.workflowService, 'getWorkflowExecutionHistory');
    polls.mockRejectedValueOnce(refusal).mockRejectedValueOnce(refusal);
    const handle = (await createClient({ client: engine.temporal })).get(id);
    expect(await Promise.all([handle.result(), handle.wait()])).toMatchObject([
      { status: 'committed' },
      { state: 'committed' },
    ]);
    polls.mockRestore();
  });

  test('a client that is closed stops waiting at once, and its task goes on', async () => {
    const { id, start, handle, target } = engine.newTask();
    const slow = gate();
    target.on('+a', slow);
    await start('script', ['keyed a']);
    const tasks = await createClient();
    const waits = Promise.allSettled([tasks.get(id).result(), tasks.get(id).wait()]);
    await slow.reached;
    await eventually(async () => (await tasks.get(id).status()).steps.length > 0);
    await tasks.close();
    expect((await waits)[0].reason.message).toBe('The client was closed while it waited. The task itself goes on.');
    expect((await waits)[1].status).toBe('rejected');
    slow.open();
    expect((await handle.result()).status).toBe('committed');
  });

  test('a wait of many minutes is renewed, and still gives the outcome', async () => {
    const { start, handle, target } = engine.newTask();
    const slow = gate();
    target.on('+a', slow);
    await start('script', ['keyed a']);
    await slow.reached;
    const timers = jest.spyOn(globalThis, 'setTimeout');
    const renewals = () => timers.mock.calls.filter(([, delay]) => delay === 300_000);
    const outcome = handle.result();
    renewals()[0][0]();
    await eventually(() => renewals().length === 2).finally(() => timers.mockRestore());
    slow.open();
    expect((await outcome).status).toBe('committed');
  });

  test('a client sends 100 starts, dry runs and messages at a time', async () => {
    const connection = { workflowService: {}, plugins: [] };
    const client = new Client({ connection });
    let inFlight = 0;
    const hang = () => (inFlight++, new Promise(() => {}));
    client.workflow.start = hang;
    client.workflow.getHandle = () => ({ describe: hang });
    const tasks = await createClient({ client });
    for (let n = 0; n < 60; n++) {
      void tasks.start('any', { id: `${n}` });
      void tasks.plan('any', {});
      void tasks.send('any', { id: `${n}`, messageId: 'm', text: 'Go.' });
    }
    await new Promise(setImmediate);
    expect(inFlight).toBe(100);
  });

  test('an unreachable address is an error that names it, for the worker too', async () => {
    const address = `127.0.0.1:${await getPort()}`;
    const failure = {
      name: 'ConnectionFailed',
      message: expect.stringContaining(`Cannot reach Temporal at ${address}`),
    };
    await Promise.all([
      expect(createClient({ address })).rejects.toMatchObject(failure),
      expect(createWorker({ agents: [booker], address })).rejects.toMatchObject(failure),
      expect(createWorker({ agents: [booker], address })).rejects.toThrow(/ \(Connection refused\)$/),
    ]);
  });
});

test("a task with no labels is not listed under those of the workflow's last task", async () => {
  const { startWorkflow, id } = engine.newTask();
  await (await startWorkflow('severalSagas', [[], []], { contexts: [{ user: 'first' }, {}] })).result();
  const ended = async () => collect(engine.tasks.list({ name: 'severalSagas' }));
  const listed = await eventually(async () => (await ended()).find((task) => task.id === id && task.endedAt));
  expect([listed.state, listed.labels]).toEqual(['committed', {}]);
});

describe("a worker's own client", () => {
  test('starts a task without a poll, joins it, gives up a wait in time, and ends with the worker', async () => {
    const worker = await engine.startWorker();
    const tasks = worker.createClient();
    const { id, target, workflow } = engine.newTask();
    const slow = gate();
    target.on('+a', slow);
    const handle = await tasks.start('script', { id, input: ['keyed a'] });
    const [started] = (await workflow.fetchHistory()).events;
    expect(started.workflowExecutionStartedEventAttributes.eagerExecutionAccepted).toBe(true);
    await expect(tasks.start('script', { id, input: [] })).rejects.toMatchObject({ name: 'TaskConflict' });
    await slow.reached;
    expect((await handle.wait({ timeout: 100 })).state).toBe('running');
    slow.open();
    expect((await tasks.run('script', { id, input: ['keyed a'] })).status).toBe('committed');
    expect(target.effects).toEqual(['+a']);
    await expect(tasks.get('no such task').status()).rejects.toMatchObject({ name: 'TaskNotFound' });
    await worker.shutdown();
    await expect(handle.status()).rejects.toThrow('closed');
    expect(() => worker.createClient()).toThrow('The worker has stopped');
  });

  test('is the way to an eager start that an error points to', () =>
    expect(createClient({ eagerStart: true })).rejects.toThrow('worker.createClient()'));
});

test('with 200 tasks of two tenants at once, no context, cached read or entity crosses over', async () => {
  const tasks = Array.from({ length: 200 }, (_, n) => ({
    ...engine.newTask(),
    context: { tenant: n % 2 ? 'red' : 'blue', user: `user-${n}` },
  }));
  await Promise.all(
    tasks.map(async ({ start, target, context, workflow }) => {
      const handle = await start('booker', { city: 'Lisbon' }, { context });
      expect((await handle.result()).output).toBe(context.tenant);
      // Under this load a workflow task can time out, and its read is then made again. A write is not.
      const { events } = await workflow.fetchHistory();
      const reruns = events.filter(({ attributes }) => /^workflowTask(TimedOut|Failed)/.test(attributes)).length;
      const writes = target.requestsFor('+a').length;
      expect({ writes, readAgain: target.requests.length - writes > 1 && reruns === 0 }).toEqual({
        writes: 1,
        readAgain: false,
      });
      for (const request of target.requests) expect(request.context).toEqual(context);
      expect(target.effects).toEqual(['+a']);
    }),
  );
  expect(prompts.every(({ tenant, prompt }) => prompt[0].content === `Serve ${tenant.toUpperCase()}.`)).toBe(true);
  for (const { tenant, prompt } of prompts) {
    expect(JSON.stringify(prompt)).not.toContain(tenant === 'red' ? 'blue' : '"red');
  }
  expect(prompts.at(-1).prompt.at(-1).content[0].text).toContain(`{"owner":"${prompts.at(-1).tenant}"}`);
  expect(JSON.stringify(prompts)).not.toContain('user-');
});
