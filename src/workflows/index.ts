export type { Duration } from '../core/duration.js';
export type { NotCommitted, Outcome } from '../core/outcome.js';
export type { SagaCode, SagaOptions, SagaTask, Steps } from '../core/saga-definition.js';
export { StepFailed } from '../core/saga.js';
export { TaskClosed } from '../core/task.js';
export type { Queued } from '../core/transcript.js';
export type { Stored } from '../core/types.js';
export { ResultLost } from '../core/values.js';
export { defineSaga, TaskFailed, type RunOptions, type Saga } from './saga.js';
