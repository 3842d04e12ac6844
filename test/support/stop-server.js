import { rm } from 'node:fs/promises';

export default async function stopServer() {
  await globalThis.testRun.server?.stop();
  await rm(globalThis.testRun.folder, { recursive: true });
}
