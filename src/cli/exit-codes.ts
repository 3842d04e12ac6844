import type { TaskState } from '../client/status.js';

export const EXIT = {
  ok: 0,
  failed: 1,
  usage: 2,
  rolledBack: 3,
  leftovers: 4,
  needsPerson: 5,
  unconfirmed: 6,
  running: 7,
  underThreshold: 8,
};

export const EXIT_HELP = `Exit codes:
  0  done, or the task committed        4  the task is partial or interrupted
  1  an error                           5  the task needs a person
  2  a mistake in the command           6  only previewed: add --yes
  3  the task rolled back               7  still running, or waiting for a worker
  8  eval's pass rate is too low`;

const BY_STATE: Record<TaskState, number> = {
  committed: EXIT.ok,
  idle: EXIT.ok,
  planned: EXIT.ok,
  refused: EXIT.failed,
  rolled_back: EXIT.rolledBack,
  partial: EXIT.leftovers,
  interrupted: EXIT.leftovers,
  escalated: EXIT.needsPerson,
  awaiting_approval: EXIT.needsPerson,
  awaiting_user: EXIT.needsPerson,
  running: EXIT.running,
  committing: EXIT.running,
  rolling_back: EXIT.running,
};

/** `wanted` is the outcome that the command asked for. */
export function exitCodeOf(state: TaskState, wanted: 'committed' | 'rolled_back' = 'committed'): number {
  if (wanted === 'committed') return BY_STATE[state];
  return state === 'rolled_back' ? EXIT.ok : state === 'committed' ? EXIT.failed : BY_STATE[state];
}
