import { expect, test } from '@jest/globals';
import { validate, version } from 'uuid';
import { eventually, historyText, useEngine } from '../support/harness.js';
import { fault, gate } from '../support/target.js';

const engine = useEngine();

test("a write's tool, arguments and key are in history before it is sent", async () => {
  const { run, target, workflow, handle } = engine.newTask();
  let seen;
  target.on('+a', async (land) => {
    seen = { text: await historyText(workflow), status: await handle.status() };
    return land();
  });
  await run('script', ['keyed a']);
  const { key } = target.requests[0];
  expect(seen.text).toContain(`"tool":"keyed","key":"${key}","input":{"name":"a"}`);
  expect(seen.status.steps).toMatchObject([{ tool: 'keyed', key, input: { name: 'a' }, state: 'sending' }]);
});

test('equal calls, other tasks and compensations all get UUID v5 keys of their own', async () => {
  const tasks = [engine.newTask(), engine.newTask()];
  await Promise.all(tasks.map(({ run }) => run('script', ['keyed a', 'keyed a', 'throw'])));
  const keys = tasks.flatMap(({ target }) => target.requests.map(({ key }) => key));
  expect(new Set(keys).size).toBe(8);
  expect(keys.every((key) => validate(key) && version(key) === 5)).toBe(true);
  expect(tasks[0].target.effects).toEqual(['+a', '+a', '-a', '-a']);
});

test('a compensation can read the key of its write', async () => {
  const { run, target } = engine.newTask();
  await run('script', ['keyed a', 'throw']);
  const [write, undo] = target.requests;
  expect(undo.forwardKey).toBe(write.key);
});

test('a workflow that catches a rollback and runs the saga again makes a real second charge', async () => {
  const { startWorkflow, target, handle } = engine.newTask();
  target.on('+b', fault.reject);
  const moves = ['keyed a', 'keyed b'];
  const workflow = await startWorkflow('severalSagas', [moves, moves]);
  expect(await workflow.result()).toEqual(['rolled_back', 'committed']);
  expect(target.effects).toEqual(['+a', '-a', '+a', '+b']);
  expect((await handle.statuses()).map(({ state }) => state)).toEqual(['rolled_back', 'committed']);
});

test("a retry of the user's workflow does not reuse the keys of compensated writes", async () => {
  const { id, target } = engine.newTask();
  target.on('+b', fault.reject);
  await engine.temporal.workflow.execute('retriesWholly', {
    workflowId: id,
    taskQueue: engine.taskQueue,
    args: [['keyed a', 'keyed b']],
    retry: { maximumAttempts: 2, initialInterval: 100 },
  });
  expect(target.effects).toEqual(['+a', '-a', '+a', '+b']);
});

test('signals that arrive during a slow write do not run it again', async () => {
  const { start, target, workflow, handle } = engine.newTask();
  const slow = gate();
  target.on('+a', slow);
  await start('script', ['keyed a', 'keyed b']);
  await slow.reached;
  for (let n = 0; n < 20; n++) await workflow.signal(n % 2 ? 'manualIntervention' : 'other', { n });
  await eventually(() => engine.logs.filter(({ msg }) => msg.startsWith('Ignored')).length === 10);
  slow.open();
  expect((await handle.result()).status).toBe('committed');
  expect(target.requests.map(({ operation }) => operation)).toEqual(['+a', '+b']);
});
