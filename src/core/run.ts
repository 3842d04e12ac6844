import type { Reason } from './entries.js';
import { committed, notCommitted, type Outcome } from './outcome.js';
import { rollBack } from './rollback.js';
import { StepFailed } from './saga.js';
import type { Task } from './task.js';
import { messageOf } from './text.js';
import { PREVIEW_MISSING, PreviewMissing, type Encoded } from './values.js';

/** Runs a task to its outcome. `work` is a saga or the agent loop: it commits and returns the output, or throws. */
export async function runTask(task: Task, work: () => Promise<Encoded>): Promise<Outcome<Encoded>> {
  const clock = task.clock.keep();
  let outcome: Outcome<Encoded>;
  try {
    outcome = committed(task.ledger, await work());
  } catch (error) {
    outcome = await abort(task, reasonOf(error));
  }
  end(task, outcome);
  await clock;
  return outcome;
}

export async function abort(task: Task, reason: Reason): Promise<Outcome<Encoded>> {
  task.stop(reason);
  await rollBack(task);
  return notCommitted(task.ledger, task.ledger.reason ?? reason);
}

export function end(task: Task, outcome: Outcome<Encoded>): Outcome<Encoded> {
  task.record({ type: 'ended', outcome });
  for (const step of task.ledger.steps) task.ports.budget.release(step);
  return outcome;
}

export function reasonOf(error: unknown): Reason {
  const message = messageOf(error);
  if (error instanceof StepFailed) return { kind: 'step_failed', message, step: error.step, code: error.code };
  return { kind: 'error', message, code: error instanceof PreviewMissing ? PREVIEW_MISSING : undefined };
}
