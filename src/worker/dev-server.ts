import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import getPort, { clearLockedPorts } from 'get-port';
import { registerAttributes } from '../client/setup.js';
import { messageOf } from '../core/text.js';
import { findTemporal } from './temporal-binary.js';

export interface DevServerOptions {
  /** The SQLite file, which keeps tasks over a restart. By default `.backstitch/temporal.db`. */
  database?: string;
  /** By default 7233. If it is busy, another is taken. */
  port?: number;
  /** By default 8233. If it is busy, another is taken. */
  uiPort?: number;
  /** Values of Temporal's dynamic configuration, over Backstitch's own. */
  dynamicConfig?: Record<string, unknown>;
  /** By default, lines go to standard error. */
  progress?: (line: string) => void;
}

export interface DevServer {
  address: string;
  uiUrl: string;
  /** The path of the `temporal` command. */
  binary: string;
  pid: number;
  stop: () => Promise<void>;
}

const HOST = '127.0.0.1';
const START_TIMEOUT = 60_000;
const TRIES = 3;

/** As shipped, the dev server adds about 100 ms to each activity. Together these remove that. */
const DYNAMIC_CONFIG = {
  'system.enableActivityEagerExecution': true,
  'history.transferProcessorMaxPollRPS': 1000,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  // Or a short timer takes a second.
  'history.timerProcessorMaxTimeShift': '100ms',
};
const PRAGMAS = ['journal_mode=WAL', 'synchronous=FULL'];

/** Starts a Temporal dev server with its Web UI, on loopback. It is for development, and only ever runs when called. */
export async function startDevServer(options: DevServerOptions = {}): Promise<DevServer> {
  for (let tries = 1; ; tries++) {
    try {
      return await tryToStart(options);
    } catch (error) {
      // It picks several ports some time before it binds them, and any connection can take one meanwhile.
      if (tries === TRIES || !messageOf(error, Infinity).includes('address already in use')) throw error;
    }
  }
}

async function tryToStart(options: DevServerOptions): Promise<DevServer> {
  const { progress = (line) => console.error(line) } = options;
  const database = resolve(options.database ?? '.backstitch/temporal.db');
  const pidFile = `${database}.pid`;
  await mkdir(dirname(database), { recursive: true });
  await refuseIfInUse(database, pidFile);

  const binary = await findTemporal(progress);
  const port = await freePort(options.port ?? 7233, progress);
  const uiPort = await freePort(options.uiPort ?? 8233, progress);
  const place = ['--ip', HOST, '--port', `${port}`, '--ui-port', `${uiPort}`, '--db-filename', database];
  const settings = [
    ...Object.entries({ ...DYNAMIC_CONFIG, ...options.dynamicConfig }).map(
      ([name, value]) => `--dynamic-config-value=${name}=${JSON.stringify(value)}`,
    ),
    ...PRAGMAS.map((pragma) => `--sqlite-pragma=${pragma}`),
  ];
  const server = spawn(binary, ['server', 'start-dev', ...place, '--log-level', 'error', ...settings], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let output = '';
  server.stderr.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-2000)));
  await once(server, 'spawn');
  const closed = once(server, 'close');
  const kill = () => void server.kill();
  process.once('exit', kill);
  await writeFile(pidFile, `${server.pid}`);

  async function stop() {
    process.off('exit', kill);
    kill();
    const impatience = setTimeout(() => server.kill('SIGKILL'), 5000);
    await closed;
    clearTimeout(impatience);
    await rm(pidFile, { force: true });
    // Or a restart from this process would find its own port busy.
    clearLockedPorts();
  }

  const address = `${HOST}:${port}`;
  if (!(await becomesReady(server, address))) {
    await stop();
    throw new Error(`The Temporal dev server did not start at ${address}, on ${database}.\n${output}`);
  }
  const uiUrl = `http://${HOST}:${uiPort}`;
  progress(`Temporal dev server at ${address}, Web UI at ${uiUrl}`);
  return { address, uiUrl, binary, pid: server.pid as number, stop };
}

async function freePort(wanted: number, progress: (line: string) => void): Promise<number> {
  const port = await getPort({ host: HOST, port: wanted });
  if (wanted !== 0 && port !== wanted) progress(`Port ${wanted} is busy, so ${port} is used.`);
  return port;
}

/** Two servers on one file would each take the other's work. */
async function refuseIfInUse(database: string, pidFile: string): Promise<void> {
  let pid: number;
  try {
    pid = Number(await readFile(pidFile, 'utf8'));
    if (!pid) return;
    process.kill(pid, 0);
  } catch {
    return;
  }
  throw new Error(
    `A dev server (process ${pid}) is already using ${database}. Stop it, or set TEMPORAL_ADDRESS to use it. ` +
      `If that process is something else, delete ${pidFile}.`,
  );
}

async function becomesReady(server: ChildProcess, address: string): Promise<boolean> {
  for (const giveUpAt = Date.now() + START_TIMEOUT; Date.now() < giveUpAt; await sleep(100)) {
    if (server.exitCode !== null || server.signalCode !== null) return false;
    const connection = Connection.lazy({ address, interceptors: [] });
    try {
      await connection.withDeadline(Date.now() + 5000, () => registerAttributes(new Client({ connection })));
      return true;
    } catch {
      // Not yet.
    } finally {
      await connection.close();
    }
  }
  return false;
}
