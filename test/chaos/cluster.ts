import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { startDevServer } from 'backstitch/worker';
import { diceFor } from '../support/dice.js';
import { LONGEST_FREEZE, ROUND } from './plan.js';

/** A worker process that is started again whenever it ends. */
function supervise(script, env) {
  let child;
  let stopped = false;
  let ready;
  const started = new Promise((resolve) => (ready = resolve));
  const start = () => {
    child = spawn(process.execPath, ['--import', 'tsx', fileURLToPath(script)], {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    child.once('message', ready).once('exit', () => stopped || start());
  };
  const stop = () => ((stopped = true), child.kill('SIGKILL'));
  start();
  process.once('exit', stop);
  return { started, signal: (name) => child.kill(name), stop: () => stop() && once(child, 'exit') };
}

/** A real server and two workers, with the means to hurt them. */
export async function startCluster(folder, workerScript, env) {
  const options = { database: join(folder, 'temporal.db'), uiPort: 0, progress() {} };
  let server = await startDevServer({ ...options, port: 0 });
  const { address } = server;
  const workers = [1, 2].map(() => supervise(workerScript, { ...env, TEMPORAL_ADDRESS: address }));
  const tooLate = sleep(120_000, undefined, { ref: false }).then(() => Promise.reject(new Error('No worker started.')));
  await Promise.race([Promise.all(workers.map(({ started }) => started)), tooLate]);

  const blows = {
    workerKills: (dice) => dice.pick(workers).signal('SIGKILL'),
    async workerFreezes(dice) {
      const worker = dice.pick(workers);
      worker.signal('SIGSTOP');
      await sleep(dice.between(1000, LONGEST_FREEZE));
      worker.signal('SIGCONT');
    },
    async serverKills() {
      process.kill(server.pid, 'SIGKILL');
      await server.stop();
      server = await startDevServer({ ...options, port: Number(address.split(':')[1]) });
      if (server.address !== address) throw new Error(`Something else took ${address} while the server was down.`);
    },
  };

  return {
    address,
    /** Deals a blow at the end of each round, the same ones for the same seed, and counts them. */
    async batter(seed, rounds) {
      const counts = Object.fromEntries(Object.keys(blows).map((name) => [name, 0]));
      const order = ['workerKills', 'workerFreezes', 'serverKills', 'workerKills', 'workerFreezes'];
      const start = Date.now();
      for (let n = 0; n < rounds; n++) {
        await sleep(Math.max(500, start + (n + 1) * ROUND - Date.now()));
        const name = order[n % order.length];
        counts[name]++;
        await blows[name](diceFor(`${seed} blow ${n}`));
      }
      return counts;
    },
    async stop() {
      await Promise.all(workers.map((worker) => worker.stop()));
      await server.stop();
    },
  };
}
