import type { DeskState } from '../core/agent/desk.js';
import type { Memory } from '../core/agent/memory.js';
import type { AgentPlan } from '../core/agent/plan.js';
import type { Usage } from '../core/budget.js';
import type { Duration } from '../core/duration.js';
import type { Answered, Began, Called, Entry, Inherited, Reason, Resumed, Trace } from '../core/entries.js';
import type { Origin } from '../core/keys.js';
import type { Outcome } from '../core/outcome.js';
import type {
  AttemptRequest,
  Claim,
  LockRequest,
  Notification,
  PrepareRequest,
  ThinkRequest,
  ThoughtAndRead,
  VerifyRequest,
} from '../core/ports.js';
import type { Question } from '../core/questions.js';
import type { Letter } from '../core/transcript.js';
import { isRecord, type Encoded, type Json } from '../core/values.js';
import type { Waiter } from './locks.js';

/** The version of the entries and of the payloads that carry them. */
export const FORMAT = 1;

/** The shape of every activity's input and result, and of a closing payload. */
export interface Envelope {
  backstitch: number;
  /** The task's ordinal in its run. */
  task: number;
  entries?: Entry[];
  /** The size of history, sent to the worker and back. What the workflow reads of it directly can differ in a replay. */
  used?: Usage;
}

/** For what belongs to none of a run's tasks. */
export const OF_NO_TASK: Envelope = { backstitch: FORMAT, task: 0 };

export const isEnvelope = (value: unknown): value is Envelope =>
  isRecord(value) && typeof value.backstitch === 'number' && typeof value.task === 'number';

export interface EarlierMessage {
  role: 'user' | 'assistant';
  text: string;
}

/** The argument of a workflow that is one task, or a conversation. */
export interface Start {
  input?: Encoded;
  context?: Encoded;
  deadline?: Duration;
  conversation?: { history?: EarlierMessage[] };
  carried?: Carried;
  /** The caller's span. */
  trace?: Trace;
}

/** What an agent takes over continue-as-new. */
export interface Carried extends Envelope {
  memory: Memory;
  desk: DeskState;
  /** Absent between a conversation's requests. */
  request?: { entry: Resumed; plan: AgentPlan; deadline?: number; elapsed: number };
}

/** The argument of the message signal. */
export interface Posted {
  agent: string;
  context?: Encoded;
  letter: Letter;
}

/** The result of a workflow that is one task, or the details of its failure. Its `ended` entry leaves the outcome out. */
export type Closing = Outcome<Encoded> &
  Omit<Envelope, 'entries'> & { origin: Origin; entries?: (Entry | { type: 'ended' })[] };

/** The argument of the workflow that undoes a task after it has ended. */
export interface LateRollback {
  origin: Origin;
  /** Absent if a lock started it, for a holder that was terminated. It then asks an operator first. */
  request?: { by: string; reason: string };
  /** If the task was a request of a conversation: how it began. */
  conversation?: { request: string };
}

export interface ResetVerdict {
  runId: string;
  /** Set if the run must not go on. */
  takeOver?: Origin[];
  /** If it goes on: what to add to the versions of its open ledgers, to put them ahead of the abandoned runs'. */
  lead: number;
}

export interface RollbackMark {
  /** Of the task. */
  ref: string;
  /** Of the rollback's workflow. */
  firstRunId: string;
}

export interface RollbackMemo {
  taskId: string;
  name: string;
  labels?: Record<string, string>;
  beganAt: number;
  /** The rollback's state is that of the task's whole workflow. */
  whole: boolean;
}

/** The memo of a question's workflow.  */
export interface QuestionMemo {
  taskId: string;
  /** The workflow that waits for the answer: the task's own, or that of its late rollback. */
  workflowId: string;
  name: string;
  labels?: Record<string, string>;
  question: Omit<Question, 'message' | 'problem' | 'reason'>;
}

export interface NotifyRequest extends QuestionMemo {
  question: Question;
  runId: string;
  context: Encoded;
  input?: Json;
  reminder: number;
}

/** What a workflow tells its worker for the metrics, and never in a replay. */
export type Observation =
  | { type: 'asked'; kind: Question['kind']; tool: string }
  | { type: 'repeat'; tool: string }
  | {
      type: 'ended';
      name: string;
      agent: boolean;
      variant?: string;
      taskId: string;
      trace?: Trace;
      beganAt: number;
      status: Outcome['status'];
      reason?: Reason['kind'];
      breaker?: string;
      used?: { turns: number; tokens: number };
    };

export interface BeginRequest {
  name: string;
  agent: boolean;
  conversation?: boolean;
  whole?: boolean;
  dryRun?: boolean;
  /** An agent's. A saga checks its own. */
  input?: Encoded;
  context: Encoded;
  trace?: Trace;
}

export type Beginning =
  { refusal: string; isUnknown?: true } | { entries: [Began]; input?: Encoded; plan?: AgentPlan; deadline?: number };

/** The request and the result of each activity, without the envelope. */
export interface Activities {
  hasAgent: { request: { name: string }; result: { has: boolean } };
  begin: { request: BeginRequest; result: Beginning };
  prepare: { request: PrepareRequest; result: { entries: [Called] } };
  /**
   * With the `ticket` of an earlier result, the transcript has only the messages since. A prompt that was omitted, or
   * whose ticket the worker does not have, is answered with `omitted`, and then sent whole.
   */
  think: {
    request: (ThinkRequest & { ticket?: string }) | { omitted: true };
    result: (ThoughtAndRead & { ticket?: string }) | { omitted: true };
  };
  read: { request: AttemptRequest; result: { entries: [Answered] } };
  verify: { request: VerifyRequest; result: { objection?: string } };
  /** With the run that scheduled it, since a reset hands an attempt that was in flight out again. */
  write: { request: AttemptRequest & { runId: string }; result: { entries: [Answered] } };
  preview: { request: AttemptRequest; result: { entries: [Answered] } };
  lock: { request: LockRequest; result: { ticket: string } };
  unlock: { request: { claim: Claim; resources: string[] }; result: object };
  checkHolder: { request: { holder: Waiter }; result: { done: boolean } };
  onOutcome: { request: Notification; result: object };
  record: { request: object; result: object };
  notify: { request: NotifyRequest; result: { remindAfter: number } };
  load: {
    request: { origin: Origin; late: boolean; page: number };
    result: { entries: [Resumed | Inherited] } | { refusal: string };
  };
  checkReset: { request: object; result: { verdict: ResetVerdict } };
}

export type RequestOf<Name extends keyof Activities> = Activities[Name]['request'];
export type ResultOf<Name extends keyof Activities> = Activities[Name]['result'];
