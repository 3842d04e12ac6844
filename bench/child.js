// One process of a contender: its worker, its client, or both. It does what its parent asks.
import { randomUUID } from 'node:crypto';
import { effects } from './world.js';

const { name, roles, place } = JSON.parse(process.argv[2]);
const { startWorker, connect, requests: more } = await import(`./${name}/contender.js`);
const worker = roles.includes('worker') ? await startWorker(place) : undefined;
const run = roles.includes('client') ? await connect(place, worker) : undefined;

const requests = {
  ...more,
  effects: () => effects,

  /** Runs `count` tasks, `concurrency` at a time. */
  async load({ job, count, concurrency }) {
    const prefix = randomUUID();
    const latencies = [];
    let started = 0;
    const lane = async () => {
      while (started < count) {
        const id = `${prefix}-${started++}`;
        const start = performance.now();
        if ((await run(id, job)) === Boolean(job.fails)) throw new Error(`Task ${id} ended the wrong way.`);
        latencies.push(performance.now() - start);
      }
    };
    const start = performance.now();
    await Promise.all(Array.from({ length: concurrency }, lane));
    return { prefix, latencies, seconds: (performance.now() - start) / 1000 };
  },
};

process.on('message', async ({ request, ...given }) => process.send(await requests[request](given)));
process.on('disconnect', () => process.exit());
process.send('ready');
