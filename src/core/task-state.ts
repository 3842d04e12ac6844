import type { Ledger } from './ledger.js';
import type { Outcome } from './outcome.js';
import { isEscalation } from './questions.js';

/** Where a task stands, as far as its ledger can tell. */
export type LedgerState =
  'running' | 'committing' | 'rolling_back' | 'awaiting_approval' | 'awaiting_user' | 'escalated' | Outcome['status'];

export function stateOf({ outcome, open, phase, listening }: Ledger): LedgerState {
  if (outcome) return outcome.status;
  const questions = [...open.values()];
  if (questions.some(isEscalation)) return 'escalated';
  if (questions.some(({ kind }) => kind === 'approval')) return 'awaiting_approval';
  if (questions.length > 0 || listening) return 'awaiting_user';
  return phase === 'stopped' ? 'rolling_back' : phase === 'committing' ? 'committing' : 'running';
}

/** Of a workflow's tasks, the one that most needs to be looked at: waiting for a person, else unfinished, else last. */
export const mostPressing = (ledgers: Ledger[]): Ledger | undefined =>
  ledgers.find(({ open }) => open.size > 0) ?? ledgers.find(({ outcome }) => !outcome) ?? ledgers.at(-1);

/** The states by which tasks can be listed. One that is committing or rolling back is listed as running. */
export const OPEN_STATES = ['running', 'awaiting_approval', 'awaiting_user', 'escalated'] as const;
export const OUTCOMES = ['committed', 'rolled_back', 'partial'] as const;
export const LISTED_STATES = [...OPEN_STATES, ...OUTCOMES, 'interrupted'] as const;
