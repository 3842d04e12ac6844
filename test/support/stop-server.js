import { rm } from 'node:fs/promises';

export default async function stopServer() {
  if (!globalThis.devServer) return;
  await globalThis.devServer.server.stop();
  await rm(globalThis.devServer.folder, { recursive: true });
}
