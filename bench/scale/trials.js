import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'backstitch/client';
import { measure } from '../measure.js';
import { percentile, usageOf } from '../stage.js';
import { WORKLOADS } from '../workloads.js';

const AGENT = WORKLOADS.agentWrites.job;
const BOTH = ['worker', 'client'];

async function apart({ start }, env) {
  const [worker, client] = await Promise.all([start('scale', ['worker'], env), start('scale', ['client'])]);
  return { worker, client };
}

async function until(check, every) {
  while (!(await check())) await sleep(every);
}

/** How many workflow tasks and activities timed out or failed in the tasks of a load, in all and by cause. */
async function mishapsIn({ temporal }, prefix, count) {
  const mishaps = { timeoutsAndFailures: 0 };
  for (let n = 0; n < count; n++) {
    const { events } = await temporal.workflow.getHandle(`${prefix}-${n}`).fetchHistory();
    for (const event of events.filter(({ attributes }) => /Task(TimedOut|Failed)/.test(attributes))) {
      const { timeoutType, cause, failure } = event[event.attributes].toJSON();
      const kind = `${event.attributes.replace('EventAttributes', '')} ${timeoutType ?? cause ?? failure.message}`;
      mishaps[kind] = (mishaps[kind] ?? 0) + 1;
      mishaps.timeoutsAndFailures++;
    }
  }
  return mishaps;
}

async function crowd(stage) {
  const [job, count] = [{ ...AGENT, modelDelay: 3000 }, 500];
  const contender = await apart(stage);
  const { prefix, latencies, perSecond } = await measure(stage, contender, { job, count, concurrency: count });
  return {
    committed: latencies.length,
    seconds: count / perSecond,
    p50Seconds: percentile(latencies, 0.5) / 1000,
    mostModelCallsAtOnce: (await contender.worker.ask('seen')).mostModelCalls,
    workerMegabytes: (await usageOf(contender.worker)).megabytes,
    ...(await mishapsIn(stage, prefix, count)),
  };
}

async function secondsToResume(stage, hangIn) {
  const { worker: doomed, client } = await apart(stage, { HANG_IN: hangIn });
  const finished = client.ask('load', { job: AGENT, count: 1, concurrency: 1 });
  await until(async () => (await doomed.ask('seen')).firstActivityAt, 20);
  // At once, since the later in its time limit a call dies, the sooner that runs out.
  doomed.kill();
  const killedAt = Date.now();
  const heir = await stage.start('scale', ['worker']);
  await finished;
  const { firstActivityAt } = await heir.ask('seen');
  heir.kill();
  return (firstActivityAt - killedAt) / 1000;
}

/** What the worker noted at each step of one long task, after another has warmed it up. */
async function stepsOf(stage, job, env) {
  const worker = await stage.start('scale', BOTH, env);
  for (let run = 0; run < 2; run++) await worker.ask('load', { job, count: 1, concurrency: 1 });
  const { steps } = await worker.ask('seen');
  worker.kill();
  return steps;
}

async function growthOf(stage, job) {
  const times = await stepsOf(stage, job, { TIME_STEPS: '1' });
  const heaps = await stepsOf(stage, job, { WEIGH: '1', NODE_OPTIONS: '--expose-gc' });
  const at = (n) => [
    [`${job.type}MsPerStepAt${n}`, (times[n + 50] - times[n - 50]) / 100],
    [`${job.type}KbPerStepAt${n}`, (heaps[n] - heaps[1]) / n / 1000],
  ];
  return Object.fromEntries([100, 1000].flatMap(at));
}

export const TRIALS = {
  crowd,

  async burst(stage) {
    const count = 5000;
    const worker = await stage.start('scale', ['worker']);
    const tasks = await createClient({ address: stage.server.address, taskQueue: 'scale' });
    const startedAt = performance.now();
    const start = (_, n) => tasks.start('agent', { id: `burst-${n}`, input: JSON.stringify(AGENT) });
    let [committed, mostMegabytes] = [0, 0];
    for (const [n, handle] of (await Promise.all(Array.from({ length: count }, start))).entries()) {
      if ((await handle.result()).status === 'committed') committed++;
      if (n % 20 === 0) mostMegabytes = Math.max(mostMegabytes, (await usageOf(worker)).megabytes);
    }
    const seconds = (performance.now() - startedAt) / 1000;
    await tasks.close();
    const { writes } = await worker.ask('effects');
    return { committed, writes, seconds, mostMegabytes, ...(await mishapsIn(stage, 'burst', count)) };
  },

  failover: async (stage) => ({
    secondsAfterDeathInWrite: await secondsToResume(stage, 'write'),
    secondsAfterDeathInModelCall: await secondsToResume(stage, 'model'),
  }),

  async steps(stage) {
    const job = { ...AGENT, calls: 'rw'.repeat(525) };
    return { ...(await growthOf(stage, job)), ...(await growthOf(stage, { ...job, type: 'saga' })) };
  },

  async waiting({ start, server: { address }, temporal }) {
    const count = 10_000;
    const worker = await start('scale', ['worker'], { NEEDS_APPROVAL: '1' });
    const tasks = await createClient({ address, taskQueue: 'scale' });
    const input = JSON.stringify({ ...AGENT, calls: 'w' });
    const asked = async () => (await temporal.workflow.count("WorkflowType = 'backstitch.question'")).count;
    let mostMegabytes = 0;
    for (let started = 0; started < count;) {
      await Promise.all(Array.from({ length: 100 }, () => tasks.start('agent', { id: `waiting-${started++}`, input })));
      await until(async () => (await asked()) >= (started < count ? started - 100 : count), 500);
      mostMegabytes = Math.max(mostMegabytes, (await usageOf(worker)).megabytes);
    }
    await sleep(30_000);
    const before = await usageOf(worker);
    await sleep(60_000);
    const after = await usageOf(worker);

    const listingAt = performance.now();
    const stuck = [];
    for await (const each of tasks.stuck()) stuck.push(each);
    const approvalAt = performance.now();
    const oldest = tasks.get(stuck.at(-1).taskId);
    await oldest.approve(stuck.at(-1).question.id, { by: 'the benchmark' });
    const { status } = await oldest.result();
    await tasks.close();
    return {
      waiting: stuck.length,
      workerCpuPercent: (after.cpu - before.cpu) / 600,
      mostMegabytes: Math.max(mostMegabytes, after.megabytes),
      secondsToList: (approvalAt - listingAt) / 1000,
      [`secondsUntilOldestIs ${status}`]: (performance.now() - approvalAt) / 1000,
    };
  },

  async limits({ start, server: { address } }) {
    const worker = await start('scale', ['worker'], { NODE_OPTIONS: '--max-old-space-size=256' });
    const tasks = await createClient({ address, taskQueue: 'scale' });
    const result = {};
    for (const [name, calls, bytes] of [
      ['manyWrites', 'w'.repeat(5000), 50],
      ['manyReads', 'r'.repeat(20_000), 50],
      ['largeResults', 'w'.repeat(5000), 250_000],
      ['hugeResult', 'w', 100e6],
    ]) {
      const [before, startedAt] = [await worker.ask('effects'), performance.now()];
      const { status, reason } = await tasks.run('saga', { id: name, input: { calls, bytes, fails: true } });
      const after = await worker.ask('effects');
      result[`${name}: seconds until ${status} (${reason.code ?? reason.kind})`] =
        (performance.now() - startedAt) / 1000;
      for (const effect in after) result[`${name}: ${effect}`] = after[effect] - before[effect];
    }
    await tasks.close();
    return result;
  },

  async soak(stage) {
    const worker = await stage.start('scale', BOTH);
    const jobs = ['agentWrites', 'agentMixed', 'saga', 'rollback'].map((name) => WORKLOADS[name].job);
    const result = { tasks: 0 };
    for (let minute = 1, start = Date.now(); minute <= 10; minute++) {
      const samples = [];
      while (Date.now() < start + minute * 60_000) {
        await measure(stage, { worker, client: worker }, { job: jobs[samples.length % 4], count: 64, concurrency: 32 });
        samples.push((await usageOf(worker)).megabytes);
        result.tasks += 64;
      }
      result[`megabytesInMinute${minute}`] = percentile(samples, 0.5);
    }
    return result;
  },
};
