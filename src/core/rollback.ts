import { drop } from './call.js';
import { deliver } from './deliver.js';
import type { Ledger } from './ledger.js';
import { effectOf, type Step } from './step.js';
import type { Task } from './task.js';
import { stepLabel } from './text.js';

/** The first irreversible step that landed. */
export const pointOfNoReturn = (ledger: Ledger): Step | undefined =>
  ledger.landed.find((step) => effectOf(step) === 'irreversible');

export function pastNoReturn(ledger: Ledger): string {
  const point = pointOfNoReturn(ledger);
  return (
    `The task stopped (${ledger.reason?.message}) after ${point && stepLabel(point)}, which cannot be undone. ` +
    'Answer rollback to undo the other writes, or leave to keep them; either sends nothing more.'
  );
}

/** Undoes the writes of a stopped task, newest first, each only when the one after it is settled. */
export async function rollBack(task: Task): Promise<void> {
  const { ledger } = task;
  await task.drain();
  for (const step of ledger.steps) drop(task, step, 'the task stopped');
  if (!(await mayUndo(task))) return;

  for (const step of ledger.landed.toReversed()) {
    if (effectOf(step) !== 'write') continue;
    task.record({ type: 'undoing', step: step.step });
    await deliver(task, step);
  }
}

/** Past the point of no return, undoing may do more harm than good, so it is an operator's choice. */
async function mayUndo(task: Task): Promise<boolean> {
  const { ledger } = task;
  const point = pointOfNoReturn(ledger);
  if (!point) return true;
  const chosen = [...ledger.decided.values()].find(
    ({ decision }) => decision.action === 'rollback' || decision.action === 'leave',
  );
  const { action } =
    chosen?.decision ??
    (await task.escalate(point, {
      kind: 'past_no_return',
      message: pastNoReturn(ledger),
      actions: ['rollback', 'leave'],
    }));
  return action === 'rollback';
}
