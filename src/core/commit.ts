import { awaitApprovals } from './approvals.js';
import { deliver } from './deliver.js';
import type { Reason } from './entries.js';
import { pointOfNoReturn, pastNoReturn } from './rollback.js';
import type { Step } from './step.js';
import type { Task } from './task.js';
import { stepLabel } from './text.js';

/**
 * Commits the task, or throws `TaskClosed` if it stops on the way. After a denial or a new message the ledger is open
 * again, and what was denied is returned. A nested call is only verified: its held calls wait for the task's own commit.
 */
export async function commit(task: Task, verify: () => Promise<void> | void): Promise<{ denied: Step[] } | undefined> {
  task.throwIfStopped();
  if (task.nested) task.nested.progress = 'committing';
  else task.record({ type: 'committing' });
  await task.drain();
  task.throwIfStopped();
  if (!task.calledOff) await verify();
  task.throwIfStopped();
  if (task.nested) return undefined;

  const held = task.ledger.steps.filter((step) => step.state === 'held');
  const denied = await awaitApprovals(task, held);
  // The last look: a cancel or a message sent during a model call or `verify` is seen only after a fence.
  const atStake = held.length > 0 || (task.inbox && task.ledger.landed.length > 0);
  if (atStake && denied.length === 0 && !task.calledOff) await task.ports.flush();
  task.throwIfStopped();
  if (denied.length > 0 || task.calledOff) {
    task.record({ type: 'reopened' });
    return { denied };
  }

  for (const step of held) await release(task, step);
  return undefined;
}

async function release(task: Task, step: Step): Promise<void> {
  for (;;) {
    if (!task.stopped && step.state === 'held') await deliver(task, step);
    if (step.state === 'applied') return;
    if (step.state === 'failed') task.stop(failureOf(step));
    if (!pointOfNoReturn(task.ledger)) throw task.closed();

    const { action } = await task.escalate(step, {
      kind: 'past_no_return',
      message: `${pastNoReturn(task.ledger)} For ${stepLabel(step)}, retry sends it and done says that you sent it by hand; both go on with the commit.`,
      actions: ['retry', 'done', 'rollback', 'leave'],
      problem: step.delivery.problem,
    });
    if (action === 'rollback' || action === 'leave') throw task.closed();
  }
}

export function failureOf(step: Step): Reason {
  const { problem } = step.delivery;
  const message = `${stepLabel(step)} failed: ${problem?.message}`;
  return { kind: 'step_failed', step: step.step, message, code: problem?.code };
}
