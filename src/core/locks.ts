import type { LockState } from './entries.js';
import type { Ledger } from './ledger.js';
import { LIMITS } from './limits.js';
import type { Claim, LockAnswer } from './ports.js';
import { callersOf } from './scope.js';
import type { Step } from './step.js';
import type { Task } from './task.js';
import { stepLabel } from './text.js';

/** The code of a call that was not sent, since another task kept what it touches. */
const RESOURCE_LOCKED = 'resource_locked';

const claimOf = ({ began: { origin, at, whole }, version }: Ledger): Claim => ({
  began: { origin, at, whole },
  version,
});

export const resourcesThat = (state: LockState, { locks }: Ledger): string[] =>
  [...locks].flatMap(([resource, now]) => (now === state ? [resource] : []));

/** Takes the locks of a step that is about to be sent. If one cannot be had, the step fails. */
export async function lockFor(task: Task, step: Step): Promise<void> {
  const { locks } = task.ledger;
  for (const resource of step.locks ?? []) {
    if (!locks.has(resource) && locks.size >= LIMITS.locksPerTask) {
      task.stop({
        kind: 'limit',
        code: 'locks',
        message: `The task needs more than ${LIMITS.locksPerTask} locks. Split the work up.`,
      });
    }
    const answer = await take(task, step, resource, () => task.calledOff);
    if (answer === 'granted') continue;

    // Neither names the holder, whose id is not for another caller's model.
    if (answer === 'deadlock') {
      const message = `A deadlock: ${stepLabel(step)} needs ${resource}, whose holder waits for a lock of this task's. Start it again under a new id.`;
      task.stop({ kind: 'deadlock', step: step.step, message });
    } else if (!task.calledOff) {
      const message = `Not sent: another task is working on ${resource}.`;
      task.record({
        type: 'failed',
        step: step.step,
        problem: { kind: 'unavailable', code: RESOURCE_LOCKED, message },
      });
    }
    return;
  }
}

/** Before a task that was taken over undoes these steps. It cannot give up, so after a long wait an operator decides. */
export async function lockAgain(task: Task, steps: Step[]): Promise<void> {
  const withCallers = steps.flatMap((step) => [step, ...callersOf(task.ledger, step)]);
  const byResource = new Map(
    withCallers.flatMap((step) => (step.locks ?? []).map((resource) => [resource, step] as const)),
  );
  // In one order, so that no two such tasks wait for each other.
  for (const [resource, step] of [...byResource].sort(([a], [b]) => (a < b ? -1 : 1))) {
    while ((await take(task, step, resource)) !== 'granted') {
      const { action } = await task.escalate(step, {
        kind: 'resource_locked',
        message:
          `Undoing ${stepLabel(step)} needs ${resource}, which another task holds. ` +
          'Answer retry to wait for it again, or overwrite to go on without the lock.',
        safeRetry: {},
        actions: ['retry', 'overwrite'],
      });
      if (action === 'overwrite') break;
    }
  }
}

export async function releaseLocks({ ledger, ports }: Task): Promise<void> {
  if (ledger.locks.size > 0) await ports.unlock(claimOf(ledger), [...ledger.locks.keys()]);
}

async function take(
  task: Task,
  step: Step,
  resource: string,
  abandoned?: () => boolean,
): Promise<LockAnswer | undefined> {
  const { ledger, ports } = task;
  const isHeld = () => ledger.locks.get(resource) === 'held';
  if (isHeld()) return 'granted';
  // With one wait to a task, a deadlock is a plain circle of holders.
  return task.oneAtATime('lock', async () => {
    if (isHeld()) return 'granted';
    if (abandoned?.()) return undefined;
    const holdsOthers = resourcesThat('held', ledger).length > 0;
    task.record({ type: 'lock', resource, state: 'waiting' });
    const answer = await ports.lock(
      { ...claimOf(ledger), resource, holdsOthers },
      abandoned ?? (() => false),
      step.policy?.lockWait ?? 0,
    );
    task.record({ type: 'lock', resource, state: answer === 'granted' ? 'held' : 'asked' });
    // A task that was taken over keeps its place, which may be that of the holder.
    if (answer !== 'granted' && abandoned) await ports.unlock(claimOf(ledger), [resource]);
    return answer;
  });
}
