export { ConnectionFailed, type ConnectionOptions } from '../protocol/connection.js';
export { bundleWorkflows } from './bundle.js';
export { startDevServer, type DevServer, type DevServerOptions } from './dev-server.js';
export type { Notice } from './notices.js';
export { BackstitchPlugin, type PluginOptions } from './plugin.js';
export { createWorker, type TaskWorker, type WorkerOptions } from './worker.js';
