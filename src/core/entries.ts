import type { Origin } from './keys.js';
import type { Outcome } from './outcome.js';
import type { Policy } from './policy.js';
import type { Decision, Question } from './questions.js';
import type { Encoded, Json } from './values.js';

/** Why a call or an attempt did not succeed. */
export interface Problem {
  kind: 'invalid' | 'rejected' | 'unavailable' | 'error';
  message: string;
  code?: string;
  details?: Json;
}

/** Why a task stopped short of its commit. */
export interface Reason {
  kind: 'error' | 'step_failed' | 'aborted' | 'model' | 'limit' | 'verify' | 'denied' | 'deadline' | 'cancelled';
  message: string;
  step?: number;
  code?: string;
}

/** How one attempt, or one look-up with `reconcile`, ended. */
export type Answer =
  | { kind: 'returned'; output?: Encoded }
  | { kind: 'refused'; problem: Problem; retryAfter?: number }
  | { kind: 'unknown'; problem: Problem; limitAt: number }
  | { kind: 'absent' };

export interface Began {
  type: 'began';
  name: string;
  agent: boolean;
  origin: Origin;
  context?: Encoded;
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
  | { type: 'undoing'; step: number };

/** Everything that can happen to a task. */
export type Entry =
  | Began
  | Called
  | StepEntry
  | { type: 'asked'; question: Question }
  | { type: 'decided'; decision: Decision; at: number }
  | { type: 'committing' }
  | { type: 'reopened' }
  | { type: 'stopped'; reason: Reason }
  | { type: 'ended'; outcome: Outcome<Encoded> };
