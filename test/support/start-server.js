import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleWorkflows, startDevServer } from 'backstitch/worker';

export default async function startServer() {
  const folder = await mkdtemp(join(tmpdir(), 'backstitch-test-'));
  globalThis.testRun = { folder };
  process.env.BACKSTITCH_TEST_BUNDLE = join(folder, 'workflows.js');
  await writeFile(process.env.BACKSTITCH_TEST_BUNDLE, (await bundleWorkflows('test/support/workflows.ts')).code);
  if (process.env.TEMPORAL_ADDRESS) return;

  const server = await startDevServer({ database: join(folder, 'temporal.db'), port: 0, uiPort: 0 });
  process.env.TEMPORAL_ADDRESS = server.address;
  process.env.BACKSTITCH_TEST_SERVER = 'embedded';
  process.env.BACKSTITCH_TEST_UI = server.uiUrl;
  globalThis.testRun.server = server;
}
