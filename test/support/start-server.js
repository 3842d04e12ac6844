import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startDevServer } from 'backstitch/worker';

export default async function startServer() {
  if (process.env.TEMPORAL_ADDRESS) return;
  const folder = await mkdtemp(join(tmpdir(), 'backstitch-test-'));
  const server = await startDevServer({ database: join(folder, 'temporal.db'), port: 0, uiPort: 0 });
  process.env.TEMPORAL_ADDRESS = server.address;
  process.env.BACKSTITCH_TEST_SERVER = 'embedded';
  process.env.BACKSTITCH_TEST_UI = server.uiUrl;
  globalThis.devServer = { server, folder };
}
