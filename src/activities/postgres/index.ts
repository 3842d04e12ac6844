export type { Database, Transaction } from './database.js';
export { BARRIER_SCHEMA, pruneBarrier, setUpBarrier } from './table.js';
export { withBarrier, type BarrierToolDefinition } from './tool.js';
