import { beforeAll, describe, expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { z } from 'zod';
import { operator, questionOf, useEngine } from '../support/harness.js';
import { abort, call, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, tools } from '../support/target.js';

const deployment = (tools) => ({ tools, agents: [defineAgent({ name: 'plain', model: modelFor, tools })] });
const engine = useEngine({}, { worker: false });
const scripted = scriptedTasks(engine);

let worker;
async function deploy(tools) {
  await worker?.shutdown();
  worker = await engine.startWorker(deployment(tools));
}

/** Starts a task, and leaves it waiting for an operator at its call `blind pause`. */
async function paused(task, ...start) {
  task.target.on('+pause', fault.loseReply);
  await task.start(...start);
  const { id } = await questionOf(task.handle);
  return { ...task, resume: () => task.handle.resolve(id, { action: 'applied', output: {}, ...operator }) };
}
const saga = (...moves) => paused(engine.newTask(), 'script', moves);
const agent = (...replies) => paused(scripted(...replies));
const all = async (starts) =>
  Object.fromEntries(await Promise.all(Object.entries(starts).map(async ([name, task]) => [name, await task])));

describe("after a tool's description, schema and policy are edited", () => {
  let tasks;
  beforeAll(async () => {
    await deploy(tools);
    tasks = await all({
      saga: saga('keyed a', 'blind pause', 'keyed b', 'throw'),
      agent: agent(call('keyed', 'a'), call('email', 'm'), call('blind', 'pause'), call('keyed', 'b'), 'Done.'),
    });
    const edits = { description: 'Edited.', input: z.object({ name: z.string(), count: z.number().default(1) }) };
    await deploy({
      ...tools,
      keyed: { ...tools.keyed, ...edits, idempotent: false, timeout: '5m', retry: { attempts: 1 } },
      email: { ...tools.email, ...edits, input: z.object({ to: z.email() }), approval: false, hold: false },
    });
  });

  test('a saga goes on under the recorded policy, and each call keeps the input that it was made with', async () => {
    const { resume, handle, target } = tasks.saga;
    target.on('+b', fault.loseReply);
    await resume();
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '+pause', '+b', '-b', '-pause', '-a']);
    const inputs = ['-a', '-b'].map((operation) => target.requestsFor(operation)[0].subject.input);
    expect(inputs).toEqual([{ name: 'a' }, { name: 'b', count: 1 }]);
  });

  test("an agent's queued call still needs its approval, and is sent as it was approved", async () => {
    const { resume, handle, target } = tasks.agent;
    await resume();
    await handle.approve((await questionOf(handle)).id, operator);
    expect((await handle.result()).status).toBe('committed');
    expect(target.effects).toEqual(['+a', '+pause', '+b', '+m']);
  });
});

describe('after a tool is removed', () => {
  const cases = {
    'its compensation': {
      start: () => agent(call('keyed', 'a'), call('blind', 'pause'), abort),
      kind: 'compensation_failed',
      ending: ['rolled_back', '+a +pause -pause -a'],
    },
    'its queued call': {
      start: () => saga('email m', 'blind pause'),
      kind: 'tool_missing',
      ending: ['committed', '+pause +m'],
    },
    "a saga's next call of it": {
      start: () => saga('blind pause', 'keyed a'),
      kind: 'tool_missing',
      ending: ['committed', '+pause +a'],
    },
    'the look-up of its write in doubt': {
      async start() {
        const task = engine.newTask();
        task.target.on('+a', fault.loseReply).always('?+a', fault.unavailable);
        await task.start('script', ['lookedUp a']);
        const { id } = await questionOf(task.handle);
        task.target.on('?+a');
        return { ...task, resume: () => task.handle.resolve(id, { action: 'retry', ...operator }) };
      },
      kind: 'unknown_outcome',
      ending: ['committed', '+a'],
    },
  };
  let tasks;
  beforeAll(async () => {
    await deploy(tools);
    tasks = await all({
      ...Object.fromEntries(Object.entries(cases).map(([name, { start }]) => [name, start()])),
      failed: saga('blind pause', 'try keyed a'),
      cancelled: saga('email m', 'blind pause'),
    });
    await deploy({ blind: tools.blind });
    for (const task of Object.values(tasks)) {
      await task.resume();
      task.question = await questionOf(task.handle);
    }
    await deploy(tools);
  });

  test.each(Object.keys(cases))('%s escalates with that reason, and goes on once the tool is back', async (name) => {
    const { handle, target, question } = tasks[name];
    expect(question).toMatchObject({ kind: cases[name].kind, problem: { code: 'backstitch_tool_missing' } });
    expect(question.message).toContain('the worker has no such tool');
    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect([(await handle.result()).status, target.effects.join(' ')]).toEqual(cases[name].ending);
  });

  test('an operator can let the call fail', async () => {
    const { handle, question } = tasks.failed;
    await handle.resolve(question.id, { action: 'not_applied', ...operator });
    expect((await handle.result()).output[1]).toMatchObject({ code: 'backstitch_tool_missing' });
  });

  test('a cancel needs no answer, since nothing is in doubt', async () => {
    const { handle, target } = tasks.cancelled;
    await handle.cancel();
    expect([(await handle.result()).status, target.effects]).toEqual(['rolled_back', ['+pause', '-pause']]);
  });

  test('a saga whose first call finds no tool fails at once, with nothing to lose', async () => {
    expect((await engine.newTask().run('script', ['mistyped a'])).reason.message).toContain('There is no such tool');
  });
});
