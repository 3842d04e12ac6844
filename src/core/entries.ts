import type { Origin } from './keys.js';
import type { Decided } from './ledger.js';
import type { Outcome } from './outcome.js';
import type { Policy } from './policy.js';
import type { Decision, Question } from './questions.js';
import type { Step } from './step.js';
import type { Letter, Notes, Said } from './transcript.js';
import type { Encoded, Json } from './values.js';

/** Why a call or an attempt did not succeed. */
export interface Problem {
  kind: 'invalid' | 'denied' | 'rejected' | 'unavailable' | 'error';
  message: string;
  code?: string;
  details?: Json;
}

/** Why a task stopped short of its commit. */
export interface Reason {
  kind:
    | 'error'
    | 'step_failed'
    | 'aborted'
    | 'handover'
    | 'model'
    | 'limit'
    | 'verify'
    | 'denied'
    | 'idle'
    | 'deadline'
    | 'cancelled'
    /** Someone asked for the rollback after the task had ended. */
    | 'requested'
    | 'reset'
    /** Its workflow was ended from outside while it held locks. */
    | 'interrupted'
    | 'deadlock';
  message: string;
  step?: number;
  /** The target's code, or the name of the breaker that tripped. */
  code?: string;
  /** The latest calls before a breaker tripped. */
  chain?: string[];
}

/** How one attempt, one capture, or one look-up with `reconcile`, ended. */
export type Answer = {
  /** Those of a read, whose values the ledger does not keep. */
  secrets?: string[];
  /** The size of a value that is in external storage. */
  offloaded?: number;
} & (
  | { kind: 'captured'; state?: Encoded }
  | { kind: 'returned'; output?: Encoded; notes?: Notes }
  | { kind: 'refused'; problem: Problem; retryAfter?: number }
  | { kind: 'unknown'; problem: Problem; limitAt: number }
  /** `final` says that no earlier attempt can land any more. */
  | { kind: 'absent'; final?: true }
);

export interface Began {
  type: 'began';
  name: string;
  agent: boolean;
  origin: Origin;
  context?: Encoded;
  at: number;
  /** It is its whole workflow. */
  whole?: true;
  /** The fields of the context by which the task can be found. */
  labels?: Record<string, string>;
  /** The namespace has Backstitch's search attributes. */
  indexed?: true;
  /** Its writes are only previewed. */
  dryRun?: true;
  /** Of an agent that has variants. */
  variant?: string;
  /** The span under which the task's own go. */
  trace?: Trace;
}

export interface Trace {
  traceId: string;
  spanId: string;
  traceFlags: number;
}

export interface Called {
  type: 'called';
  step: number;
  tool: string;
  key: string;
  input?: Encoded;
  /** At the tool's first call only. */
  policy?: Policy;
  /** Set if the call cannot be made. */
  problem?: Problem;
  /** The slips in a model's arguments that were put right. */
  mended?: string[];
  /** Whose yes its tool, or an agent's policy, wants for it. */
  needs?: Needs;
  /** The resources that it touches, sorted. */
  locks?: string[];
  /** The step of the nested agent or saga that made the call. */
  within?: number;
  /** The turn in which a model made it. */
  turn?: number;
}

/** `asked` is one that it may or may not have, and so has to give back. */
export type LockState = 'waiting' | 'held' | 'asked';

export type Needs = Partial<Record<'user' | 'operator', { expiry: number; reason?: string }>>;

/** A task's ledger as it goes on in a new run, without the steps that no longer matter. */
export interface Resumed {
  type: 'resumed';
  began: Began;
  policies: [string, Policy][];
  steps: Omit<Step, 'policy'>[];
  landed: number[];
  decided: Decided[];
  nextStep: number;
  asked: number;
  secrets: string[];
  locks: [resource: string, LockState][];
  /** Absent while steps are still to be inherited. */
  version?: number;
}

/** Some of the steps of a ledger that is taken over from a run that has ended. */
export interface Inherited {
  type: 'inherited';
  steps: Omit<Step, 'policy'>[];
  last?: { landed: number[]; version: number; outcome?: Outcome<Encoded> };
}

export interface Answered {
  type: 'answered';
  step: number;
  answer: Answer;
}

export type StepEntry =
  | Answered
  | { type: 'held'; step: number }
  | { type: 'dropped'; step: number; why: string }
  | { type: 'sent'; step: number; at: number; lookUp?: true }
  | { type: 'failed'; step: number; problem: Problem }
  | { type: 'reused'; step: number; from: number }
  | { type: 'undoing'; step: number }
  /** A nested call, all of whose steps have been undone. */
  | { type: 'undone'; step: number };

/** Everything that can happen to a task. */
export type Entry =
  | Began
  | Resumed
  | Inherited
  | Called
  | StepEntry
  | { type: 'asked'; question: Question }
  | { type: 'decided'; decision: Decision; at: number }
  | { type: 'lock'; resource: string; state: LockState }
  | { type: 'heard'; letter: Letter }
  | { type: 'said'; said: Said }
  | { type: 'listening'; on: boolean }
  | { type: 'committing' }
  | { type: 'reopened' }
  | { type: 'stopped'; reason: Reason }
  | { type: 'ended'; outcome: Outcome<Encoded> };
