import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, copyFile, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { messageOf } from '../core/text.js';

const EXECUTABLE = process.platform === 'win32' ? 'temporal.exe' : 'temporal';

const INSTALL_ADVICE =
  'Install the Temporal CLI (https://docs.temporal.io/cli#install, or `brew install temporal`) so that `temporal` is ' +
  'on PATH, or set TEMPORAL_ADDRESS to a running server.';

/** A way to get the binary. `fetch` works in an empty folder and returns the binary's path there. */
export interface Source {
  name: string;
  fetch(folder: string): Promise<string>;
}

async function defaultSources(): Promise<Source[]> {
  const sources: Source[] = [];
  for (const tool of ['micromamba', 'conda']) {
    const path = await which(tool, { nothrow: true });
    if (path) sources.push({ name: `conda-forge, with ${tool}`, fetch: (folder) => fromCondaForge(path, folder) });
  }
  return [...sources, { name: "the Temporal SDK's download", fetch: fromSdk }];
}

async function fromCondaForge(tool: string, folder: string): Promise<string> {
  const prefix = join(folder, 'env');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await promisify(execFile)(tool, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, 'temporalio-cli']);
  return join(prefix, 'bin', EXECUTABLE);
}

/** The SDK downloads only as part of starting a server. */
async function fromSdk(downloadDir: string): Promise<string> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const server = { executable: { type: 'cached-download', downloadDir } } as const;
  await (await TestWorkflowEnvironment.createLocal({ server })).teardown();
  const [file = EXECUTABLE] = await readdir(downloadDir);
  return join(downloadDir, file);
}

/** The `temporal` binary: from PATH, else from the cache, else fetched into the cache. */
export async function findTemporal(progress: (line: string) => void, sources?: Source[]): Promise<string> {
  const onPath = await which('temporal', { nothrow: true });
  if (onPath) return onPath;
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'backstitch');
  const cached = join(cache, EXECUTABLE);
  if (existsSync(cached)) return cached;

  await mkdir(cache, { recursive: true });
  const failures: string[] = [];
  for (const source of sources ?? (await defaultSources())) {
    progress(`Fetching the Temporal CLI from ${source.name}. This happens once.`);
    const started = Date.now();
    const ticker = setInterval(
      () => progress(`  still fetching, ${Math.round((Date.now() - started) / 1000)} s`),
      5000,
    );
    const folder = await mkdtemp(join(cache, 'fetch-'));
    try {
      // Renamed into place, so that no other process can see half of it.
      await copyFile(await source.fetch(folder), join(folder, 'fetched'));
      await rename(join(folder, 'fetched'), cached);
      progress(`Saved it as ${cached}.`);
      return cached;
    } catch (error) {
      failures.push(`- ${source.name}: ${messageOf(error)}`);
    } finally {
      clearInterval(ticker);
      await rm(folder, { recursive: true, force: true });
    }
  }
  throw new Error(`Could not get the Temporal CLI.\n${failures.join('\n')}\n${INSTALL_ADVICE}`);
}
