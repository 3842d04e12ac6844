import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { eventually } from './harness.js';

/** Starts `worker-process.ts`, and adds it to `workers` for the caller to end. */
export async function startWorkerProcess(workers, variables) {
  const env = { ...process.env, ...variables, LOG_LEVEL: 'info' };
  const child = spawn(process.execPath, ['--import', 'tsx', 'test/support/worker-process.ts'], { env });
  const exited = once(child, 'exit');
  const lines = [];
  createInterface(child.stdout).on('line', (line) => lines.push(JSON.parse(line)));
  const worker = { lines, signal: (name) => child.kill(name), end: (name) => (child.kill(name), exited) };
  workers.push(worker);
  await eventually(() => lines.some(({ msg }) => msg === 'worker started'));
  return worker;
}
