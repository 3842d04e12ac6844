// Times what else users wait for, at a usual size and at ten times that.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { createClient } from 'backstitch/client';
import { sweep } from 'backstitch/testing';
import { agent, tools } from '../backstitch/contender.js';
import { onStage, percentile } from '../stage.js';

const BOTH = ['worker', 'client'];
const listOf = (length, make) => Array.from({ length }, (_, n) => make(n));
const jobOf = (calls) => ({ type: 'agent', calls, bytes: 50 });

async function medianTime(action, runs = 5) {
  const times = [];
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    await action(run);
    times.push(performance.now() - start);
  }
  return Math.round(percentile(times, 0.5));
}

function loggedConversation(id) {
  const turn = (n) => [
    {
      role: 'assistant',
      tool_calls: [{ id: `${n}`, type: 'function', function: { name: 'write', arguments: `{"n":${n}}` } }],
    },
    { role: 'tool', tool_call_id: `${n}`, content: 'Written.' },
  ];
  return JSON.stringify({ id, messages: [{ role: 'user', content: 'Go.' }, ...listOf(6, turn).flat()] });
}

await onStage({}, async ({ server: { address }, database, start }) => {
  const folder = dirname(database);
  const tasks = await createClient({ address, taskQueue: 'chores' });
  const env = { ...process.env, TEMPORAL_ADDRESS: address, TEMPORAL_TASK_QUEUE: 'chores' };
  const cli = (...args) =>
    promisify(execFile)(process.execPath, ['dist/cli/main.js', ...args], { env, maxBuffer: 1e9 });

  async function withWorker(settings, action) {
    const worker = await start('chores', BOTH, settings);
    const load = (calls, count, concurrency = 1) => worker.ask('load', { job: jobOf(calls), count, concurrency });
    await load('rw', 10);
    return action(load).finally(worker.kill);
  }
  const oneTask = (settings, calls) =>
    withWorker(settings, async (load) => Math.round(percentile((await load(calls, 9)).latencies, 0.5)));
  const onTasksOf = (writes, action) =>
    withWorker({}, async (load) => {
      const { prefix } = await load('w'.repeat(writes), 5);
      return medianTime((run) => action(`${prefix}-${run}`));
    });

  const chores = {
    'list, tasks': [
      100,
      async (count) => {
        await withWorker({}, (load) => load('', count, 32));
        return medianTime(() => cli('list', '--limit', `${count}`));
      },
    ],
    '--help': [undefined, () => medianTime(() => cli('--help'))],
    'worker start, tools': [
      20,
      (TOOLS) => medianTime(async () => (await start('chores', ['worker'], { TOOLS })).kill(), 3),
    ],
    'a task of 5 writes, tools': [20, (TOOLS) => oneTask({ TOOLS }, 'wwwww')],
    'a task of 5 writes, locks': [1, (LOCKS) => oneTask({ LOCKS }, 'wwwww')],
    'a task, MCP reads': [5, (count) => oneTask({ MCP_FOLDER: folder }, 'r'.repeat(count))],
    'status(), writes': [10, (writes) => onTasksOf(writes, (id) => tasks.get(id).status())],
    'show, writes': [10, (writes) => onTasksOf(writes, (id) => cli('show', id))],
    'rollback, writes': [10, (writes) => onTasksOf(writes, (id) => cli('rollback', id, '--yes', '--reason', 'timing'))],
    'replay, conversations of 6 calls': [
      100,
      (count) => {
        const [log, schemas] = [join(folder, 'log.jsonl'), join(folder, 'tools.json')];
        const parameters = { type: 'object', properties: { n: { type: 'number' } } };
        writeFileSync(log, listOf(count, loggedConversation).join('\n'));
        writeFileSync(schemas, JSON.stringify([{ type: 'function', function: { name: 'write', parameters } }]));
        return medianTime(() => cli('replay', log, '--tools', schemas, '--writes', 'write'), 3);
      },
    ],
    'sweep, writes': [
      3,
      (writes) => {
        function scenario() {
          const entries = new Map();
          const execute = ({ n }, { key }) => void entries.set(key, n);
          const compensate = { idempotent: true, execute: ({ input }, { key }) => void entries.set(key, -input.n) };
          return {
            agent: { ...agent, tools: { write: { ...tools.write, execute, compensate } } },
            model: agent.model,
            input: JSON.stringify(jobOf('w'.repeat(writes))),
            snapshot: () => [...entries.values()].reduce((sum, n) => sum + n, 0),
          };
        }
        return medianTime(() => sweep(scenario), 1);
      },
    ],
  };

  for (const [name, [size, time]] of Object.entries(chores)) {
    if (process.argv[2] && !name.startsWith(process.argv[2])) continue;
    const small = `${await time(size)} ms`;
    console.log(
      size ? `${name}: ${size} in ${small}, ${10 * size} in ${await time(10 * size)} ms` : `${name}: ${small}`,
    );
  }
  await tasks.close();
});
