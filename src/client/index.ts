export type { Problem, Reason } from '../core/entries.js';
export type { Committed, NotCommitted, Outcome, StepRef } from '../core/outcome.js';
export type { Action, Decision } from '../core/questions.js';
export type { TasksOf } from '../core/types.js';
export type { StepView } from '../core/view.js';
export { ConnectionFailed, type ConnectionOptions } from '../protocol/connection.js';
export { createClient, type ClientOptions, type PlanOptions, type StartOptions, type TaskClient } from './client.js';
export {
  ConversationEnded,
  DecisionPending,
  DecisionRefused,
  RollbackRefused,
  TaskConflict,
  TaskInterrupted,
  TaskNotFound,
  TaskRefused,
} from './errors.js';
export type { Reply, TaskEvent } from './events.js';
export type { TranscriptItem } from './transcript.js';
export type { SendOptions, SendResult } from './send.js';
export type { AuditEvent } from './audit-trail.js';
export type { Resolution, TaskHandle } from './handle.js';
export type { ListedTask, ListFilter, Stuck, TaskFilter } from './list.js';
export type { LockView } from './locks.js';
export type { Plan, PlannedCall } from './plan.js';
export type { RollbackPlan, WhichTask } from './rollback.js';
export type { Result } from './waiting.js';
export type { OpenQuestion, RecordedDecision, StatusOptions, TaskState, TaskStatus } from './status.js';
