import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createClient, type TaskClient, type TasksOf } from 'backstitch/client';
import { startDevServer } from 'backstitch/worker';
import type * as agents from './agent.js';
import { Services } from './services.js';

/** Everything that the scenes play on: Temporal, the services, a worker process and a client. */
export interface Stage {
  services: Services;
  tasks: TaskClient<TasksOf<typeof agents>>;
  temporal: { address: string; uiUrl: string; binary: string };
  workerLog: string;
  /** Kills the worker with SIGKILL, and starts another. */
  replaceWorker(): Promise<void>;
  /** Rejects if a worker exits of its own accord. */
  workerFailed: Promise<never>;
}

type Cleanup = () => unknown;

/** Sets the stage up, and adds what takes it down again to `cleanups`. A throwaway stage leaves no files behind. */
export async function setStage(throwaway: boolean, cleanups: Cleanup[]): Promise<Stage> {
  const folder = throwaway ? await mkdtemp(join(tmpdir(), 'backstitch-demo-')) : '.backstitch';
  await mkdir(folder, { recursive: true });
  if (throwaway) cleanups.push(() => rm(folder, { recursive: true }));

  const temporal = await findOrStartTemporal(folder, cleanups);
  // The services start empty each time, so tasks from an earlier run must not reach this worker.
  const taskQueue = `demo-${randomUUID()}`;
  const tasks = await createClient<typeof agents>({ address: temporal.address, taskQueue });
  cleanups.push(() => tasks.close());

  const services = new Services();
  const server = await services.listen(0);
  cleanups.push(() => server.close().closeAllConnections());

  const workerLog = join(folder, 'worker.log');
  const log = openSync(workerLog, 'w');
  cleanups.push(() => closeSync(log));
  const env = {
    ...process.env,
    TEMPORAL_ADDRESS: temporal.address,
    TEMPORAL_TASK_QUEUE: taskQueue,
    SERVICES_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  };

  let fail: (error: Error) => void;
  const workerFailed = new Promise<never>((_, reject) => (fail = reject));
  function startWorker(): ChildProcess {
    const script = fileURLToPath(new URL('./worker.ts', import.meta.url));
    const child = spawn(process.execPath, ['--import', 'tsx', script], { env, stdio: ['ignore', log, 'inherit'] });
    return child.once('exit', (code) => child.killed || fail(new Error(`The worker exited with code ${code}.`)));
  }

  let worker = startWorker();
  const stopWorker = async (signal: NodeJS.Signals) => worker.kill(signal) && (await once(worker, 'exit'));
  cleanups.push(() => stopWorker('SIGTERM'));
  async function replaceWorker() {
    await stopWorker('SIGKILL');
    worker = startWorker();
  }
  return { services, tasks, temporal, workerLog, replaceWorker, workerFailed };
}

async function findOrStartTemporal(folder: string, cleanups: Cleanup[]): Promise<Stage['temporal']> {
  const { TEMPORAL_ADDRESS: address, TEMPORAL_UI_URL: uiUrl = 'http://localhost:8233' } = process.env;
  if (address) return { address, uiUrl, binary: 'temporal' };
  const server = await startDevServer({ database: join(folder, 'temporal.db'), progress: console.log });
  cleanups.push(() => server.stop());
  return server;
}
