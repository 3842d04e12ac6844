import type { Reason } from './entries.js';
import { committed, notCommitted, type Outcome } from './outcome.js';
import { rollBack } from './rollback.js';
import { StepFailed } from './saga.js';
import type { Task } from './task.js';
import { messageOf } from './text.js';
import type { Encoded } from './values.js';

/** Runs a task to its outcome. `work` is a saga or the agent loop: it commits and returns the output, or throws. */
export async function runTask(task: Task, work: () => Promise<Encoded>, deadline?: number): Promise<Outcome<Encoded>> {
  const { ledger } = task;
  const clock = deadline === undefined ? undefined : keepDeadline(task, deadline);

  let outcome: Outcome<Encoded>;
  try {
    outcome = committed(ledger, await work());
  } catch (error) {
    const reason = reasonOf(error);
    task.stop(reason);
    await rollBack(task);
    outcome = notCommitted(ledger, ledger.reason ?? reason);
  }
  task.record({ type: 'ended', outcome });
  for (const step of ledger.steps) task.ports.budget.release(step);
  await clock;
  return outcome;
}

function reasonOf(error: unknown): Reason {
  const message = messageOf(error);
  if (error instanceof StepFailed) return { kind: 'step_failed', message, step: error.step, code: error.code };
  return { kind: 'error', message };
}

/** The clock stands still while the task waits for a person. */
async function keepDeadline(task: Task, deadline: number): Promise<void> {
  const { ports, ledger } = task;
  const over = () => ledger.phase === 'stopped' || ledger.phase === 'ended';
  const waiting = () => ledger.open.size > 0;

  for (let remaining = deadline; !over();) {
    const from = ports.now();
    if (remaining <= 0 || !(await ports.wait(() => over() || waiting(), remaining))) {
      task.stop({ kind: 'deadline', message: `The task ran past its deadline of ${deadline} ms.` });
      return;
    }
    remaining -= ports.now() - from;
    await ports.wait(() => over() || !waiting());
  }
}
