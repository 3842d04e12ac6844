import {
  CancellationScope,
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  makeContinueAsNewFunc,
  scheduleActivity,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { refOf } from '../core/keys.js';
import { LIMITS } from '../core/limits.js';
import type { Claim, LockAnswer } from '../core/ports.js';
import { OF_NO_TASK, type ResultOf } from '../protocol/envelope.js';
import { LOCK_SIGNAL, type LockMemo, type LockStart, type Waiter } from '../protocol/locks.js';
import { ACTIVITY, MEMO } from '../protocol/names.js';
import { READ_HISTORY_OPTIONS } from './activity-options.js';
import { skipPromiseStacks } from './promise-stacks.js';

/** How soon a holder that was terminated is noticed while others wait. With nobody waiting, the checks grow rarer. */
const CHECK_AFTER = 5000;
const LONGEST_BETWEEN_CHECKS = 600_000;

/** So that a busy resource does not start a workflow for each task. */
const LINGER = 5000;
const EVENTS_PER_RUN = 2000;

const refs = new WeakMap<Claim, string>();

function taskOf(claim: Claim): string {
  if (!refs.has(claim)) refs.set(claim, refOf(claim.began.origin));
  return refs.get(claim) as string;
}

/** The tasks that want one resource, in the order in which they asked. The first holds it. */
class Queue {
  /** Those that found no room. */
  readonly turnedAway: Waiter[] = [];
  /** The holder, once it has been told. */
  told?: Waiter;

  constructor(readonly waiters: Waiter[]) {
    this.told = waiters[0];
  }

  get hasNews(): boolean {
    return this.waiters[0] !== this.told || this.turnedAway.length > 0;
  }

  /** A task that asks again keeps its place, also if it has moved to the workflow of its late rollback. */
  ask(waiter: Waiter): void {
    const place = this.placeOf(waiter);
    const earlier = this.waiters[place];
    if (!earlier) (this.waiters.length < LIMITS.lockQueue ? this.waiters : this.turnedAway).push(waiter);
    else if (waiter.version > earlier.version) this.waiters[place] = waiter;
  }

  release(claim: Claim): void {
    const place = this.placeOf(claim);
    if (claim.version >= (this.waiters[place]?.version ?? Infinity)) this.waiters.splice(place, 1);
  }

  private placeOf(claim: Claim): number {
    return this.waiters.findIndex((waiter) => taskOf(waiter) === taskOf(claim));
  }
}

/** The lock of one resource. It cannot be cancelled, and ends by itself once nobody wants it. */
export function lockWorkflow({ resource, queue: carried }: LockStart): Promise<void> {
  skipPromiseStacks();
  const queue = new Queue(carried);
  setHandler(defineSignal<[Waiter]>(LOCK_SIGNAL.ask), (waiter) => queue.ask(waiter));
  setHandler(defineSignal<[Claim]>(LOCK_SIGNAL.release), (claim) => queue.release(claim));
  const memoOf = (holder?: Waiter) => ({ [MEMO]: { resource, holder } satisfies LockMemo });

  return CancellationScope.nonCancellable(async () => {
    for (let patience = CHECK_AFTER; ;) {
      const { waiters, told } = queue;
      const [holder] = waiters;
      const turnedAway = queue.turnedAway.splice(0);
      if (turnedAway.length > 0) await Promise.all(turnedAway.map((waiter) => reply(waiter, 'crowded')));
      else if (holder !== told) {
        queue.told = holder;
        patience = CHECK_AFTER;
        upsertMemo(memoOf(holder));
        const heldAlready = holder && told && taskOf(holder) === taskOf(told);
        // One that ended while it waited has done nothing under this lock.
        if (holder && !(await reply(holder, 'granted')) && !heldAlready) queue.release(holder);
      } else if (!holder) {
        if (!(await condition(() => queue.hasNews, LINGER)) && !queue.hasNews) return;
      } else if (isLong()) {
        await makeContinueAsNewFunc({ memo: memoOf(holder) })({ resource, queue: waiters } satisfies LockStart);
      } else {
        const isRare = waiters.length === 1 && patience > CHECK_AFTER;
        const wake = () => queue.hasNews || isLong() || (isRare && waiters.length > 1);
        if (await condition(wake, isRare ? patience : CHECK_AFTER)) continue;
        patience = Math.min(2 * patience, LONGEST_BETWEEN_CHECKS);
        if (await isDone(holder, () => queue.hasNews)) queue.release(holder);
      }
    }
  });
}

const isLong = () => workflowInfo().historyLength > EVENTS_PER_RUN;

/** Returns whether its workflow was still there. */
const reply = ({ workflowId, ticket }: Waiter, answer: LockAnswer) =>
  getExternalWorkflowHandle(workflowId)
    .signal(LOCK_SIGNAL.reply, { ticket, answer })
    .then(
      () => true,
      () => false,
    );

/** Whether the holder has ended without giving the lock back. Its release does not wait for the answer. */
async function isDone(holder: Waiter, moot: () => boolean): Promise<boolean> {
  let done: boolean | undefined;
  const options = { ...READ_HISTORY_OPTIONS, retry: { maximumAttempts: 1 } };
  scheduleActivity<ResultOf<'checkHolder'>>(ACTIVITY.checkHolder, [{ ...OF_NO_TASK, holder }], options).then(
    (result) => (done = result.done),
    () => (done = false),
  );
  await condition(() => done !== undefined || moot());
  return done ?? false;
}
