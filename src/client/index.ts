export type { Problem, Reason } from '../core/entries.js';
export type { Committed, NotCommitted, Outcome, StepRef } from '../core/outcome.js';
export type { Action, Decision } from '../core/questions.js';
export type { StepView } from '../core/view.js';
export { ConnectionFailed, type ConnectionOptions } from '../protocol/connection.js';
export { createClient, type StartOptions, type TaskClient, type TasksOf } from './client.js';
export {
  ConversationEnded,
  DecisionRefused,
  TaskConflict,
  TaskInterrupted,
  TaskNotFound,
  TaskRefused,
} from './errors.js';
export type { Reply, TaskEvent, TranscriptItem } from './events.js';
export type { SendOptions, SendResult } from './send.js';
export type { Resolution, Result, TaskHandle } from './handle.js';
export type { OpenQuestion, RecordedDecision, TaskState, TaskStatus } from './status.js';
