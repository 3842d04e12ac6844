import { once } from 'node:events';
import { startDevServer } from 'backstitch/worker';
import { startSupport } from './app.js';

const server = process.env.TEMPORAL_ADDRESS ? undefined : await startDevServer();
try {
  const { url, stop } = await startSupport(Number(process.env.PORT || 4100), {
    address: server?.address,
    taskQueue: 'support',
  });
  console.error(`The support API is at ${url}. Its model is scripted.`);
  await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
  await stop();
} finally {
  await server?.stop();
}
