import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, test } from '@jest/globals';
import { createClient } from 'backstitch/client';
import { startDevServer } from 'backstitch/worker';
import { findTemporal } from '../../dist/worker/temporal-binary.js';

const folder = mkdtempSync(join(tmpdir(), 'backstitch-test-'));
afterAll(() => rm(folder, { recursive: true }));

// Someone who brings a server should not have a binary fetched for them.
const withOwnServer = process.env.BACKSTITCH_TEST_SERVER ? test : test.skip;

withOwnServer('the dev server takes a free port, has a Web UI, and keeps tasks over a restart', async () => {
  const busy = createServer().listen(0, '127.0.0.1');
  await once(busy, 'listening');
  const lines = [];
  const options = {
    database: join(folder, 'a.db'),
    port: busy.address().port,
    uiPort: 0,
    progress: (line) => lines.push(line),
  };

  async function withServer(action) {
    const server = await startDevServer(options);
    const tasks = await createClient({ address: server.address });
    try {
      await action(tasks, server);
    } finally {
      await tasks.close();
      await server.stop();
    }
  }

  try {
    await withServer(async (tasks, server) => {
      expect(lines[0]).toBe(`Port ${options.port} is busy, so ${server.address.split(':')[1]} is used.`);
      expect((await fetch(server.uiUrl)).headers.get('content-type')).toContain('text/html');
      await expect(startDevServer(options)).rejects.toThrow(`is already using ${options.database}`);
      await tasks.start('anything', { id: 'kept' });
    });
    await withServer(async (tasks) => {
      expect(await tasks.get('kept').status()).toMatchObject({ name: 'anything', state: 'running' });
    });
  } finally {
    busy.close();
  }
});

describe('finding the binary', () => {
  const environment = { ...process.env };
  afterEach(() => {
    process.env = { ...environment };
  });

  function emptyMachine() {
    const home = mkdtempSync(join(folder, 'home-'));
    Object.assign(process.env, { PATH: home, XDG_CACHE_HOME: home });
    return home;
  }
  const quiet = () => {};
  const failing = (name) => ({ name, fetch: () => Promise.reject(new Error('no network')) });
  const working = {
    name: 'the second source',
    fetch: (into) => writeFile(join(into, 'file'), 'fetched').then(() => join(into, 'file')),
  };

  test('goes through the sources in order, then uses the cache, and prefers PATH to both', async () => {
    const home = emptyMachine();
    const lines = [];
    const cached = await findTemporal((line) => lines.push(line), [failing('the first source'), working]);
    expect(await readFile(cached, 'utf8')).toBe('fetched');
    expect(lines.join('\n')).toMatch(/the first source[^]*the second source/);
    expect(await findTemporal(quiet, [failing('any')])).toBe(cached);

    await writeFile(join(home, 'temporal'), '', { mode: 0o755 });
    expect(await findTemporal(quiet, [])).toBe(join(home, 'temporal'));
  });

  test.each([
    ['loses a port', 'bind: address already in use', 3],
    ['fails otherwise', 'database is corrupt', 1],
  ])('a server that %s, with "%s", is tried %d times', async (_, complaint, tries) => {
    const home = emptyMachine();
    const script = `#!/bin/sh\necho try >> ${home}/tries\necho '${complaint}' >&2\nexit 1\n`;
    await writeFile(join(home, 'temporal'), script, { mode: 0o755 });
    await expect(startDevServer({ database: join(home, 'a.db'), port: 0, uiPort: 0 })).rejects.toThrow(complaint);
    expect(await readFile(join(home, 'tries'), 'utf8')).toBe('try\n'.repeat(tries));
  });

  test('says why each source failed, and how to install it', async () => {
    emptyMachine();
    await expect(findTemporal(quiet, [failing('one'), failing('two')])).rejects.toThrow(
      /- one: no network\n- two: no network\nInstall the Temporal CLI/,
    );
  });
});
