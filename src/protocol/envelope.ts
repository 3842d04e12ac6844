import type { DeskState } from '../core/agent/desk.js';
import type { Memory } from '../core/agent/memory.js';
import type { AgentPlan } from '../core/agent/plan.js';
import type { Usage } from '../core/budget.js';
import type { Duration } from '../core/duration.js';
import type { Answered, Began, Called, Entry, Resumed } from '../core/entries.js';
import type { Outcome } from '../core/outcome.js';
import type {
  AttemptRequest,
  Notification,
  PrepareRequest,
  ThinkRequest,
  Thought,
  VerifyRequest,
} from '../core/ports.js';
import type { Letter } from '../core/transcript.js';
import { isRecord, type Encoded } from '../core/values.js';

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
export type Closing = Outcome<Encoded> & Omit<Envelope, 'entries'> & { entries?: (Entry | { type: 'ended' })[] };

export interface BeginRequest {
  name: string;
  agent: boolean;
  conversation?: boolean;
  /** An agent's. A saga checks its own. */
  input?: Encoded;
  context: Encoded;
}

export type Beginning =
  { refusal: string } | { entries: [Began]; input?: Encoded; plan?: AgentPlan; deadline?: number };

/** The request and the result of each activity, without the envelope. */
export interface Activities {
  begin: { request: BeginRequest; result: Beginning };
  prepare: { request: PrepareRequest; result: { entries: [Called] } };
  /** A prompt that was omitted is answered in kind, and then sent. */
  think: { request: ThinkRequest | { omitted: true }; result: Thought | { omitted: true } };
  read: { request: AttemptRequest; result: { entries: [Answered] } };
  verify: { request: VerifyRequest; result: { objection?: string } };
  write: { request: AttemptRequest; result: { entries: [Answered] } };
  onOutcome: { request: Notification; result: object };
  record: { request: object; result: object };
}

export type RequestOf<Name extends keyof Activities> = Activities[Name]['request'];
export type ResultOf<Name extends keyof Activities> = Activities[Name]['result'];
