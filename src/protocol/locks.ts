import { hashOf } from '../core/keys.js';
import type { Claim, LockAnswer } from '../core/ports.js';

/** The type of the workflow that is the lock of one resource, for as long as any task holds or wants it. */
export const LOCK_WORKFLOW = 'backstitch.lock';

export const LOCK_SIGNAL = {
  /** To a lock, with a `Waiter`. */
  ask: 'backstitch.askForLock',
  /** To a lock, with a `Claim`. */
  release: 'backstitch.releaseLock',
  /** To a task, with a `LockReply`. */
  reply: 'backstitch.lockReply',
} as const;

/** A hash, since no codec encrypts a workflow's id. */
export const lockId = (resource: string): string => `${LOCK_WORKFLOW}:${hashOf(resource)}`;

export interface Waiter extends Claim {
  /** Where the task is now, which for a late rollback is not where it began. */
  workflowId: string;
  /** Names one request, so that no reply is taken for that of another. */
  ticket: string;
}

export type LockReply = { ticket: string; answer: LockAnswer } | { answer: 'deadlock'; ref: string; resource: string };

/** A lock's argument. The first in the queue holds it. */
export interface LockStart {
  resource: string;
  queue: Waiter[];
}

/** A lock's memo, which can be read without a worker. */
export interface LockMemo {
  resource: string;
  holder?: Waiter;
}
