import { drop } from './call.js';
import { deliver } from './deliver.js';
import type { Ledger } from './ledger.js';
import { isLeftOver } from './outcome.js';
import { callersOf } from './scope.js';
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

  // What an operator left in this very task stays. Only someone who asks for a rollback later overrules that.
  const due = (step: Step) =>
    isUndoable(step) && (step.state !== 'left' || (ledger.reason?.kind === 'requested' && !step.waived));
  for (const step of ledger.landed.toReversed()) if (due(step)) await undo(task, step);
  markUndone(task, ledger.steps);
}

/** A nested call is undone once nothing that it did is left over. */
export function markUndone(task: Task, steps: Step[]): void {
  const { ledger } = task;
  const calls = steps.filter(({ state }) => state === 'done');
  if (calls.length === 0) return;
  const remaining = new Set(ledger.steps.filter(isLeftOver).flatMap((step) => callersOf(ledger, step)));
  for (const call of calls) if (!remaining.has(call)) task.record({ type: 'undone', step: call.step });
}

const isUndoable = (step: Step) => effectOf(step) === 'write' && ['applied', 'undoing', 'left'].includes(step.state);

export async function undo(task: Task, step: Step): Promise<void> {
  task.record({ type: 'undoing', step: step.step });
  await deliver(task, step);
}

/** Past the point of no return, in a handover, or after a reset or a termination, undoing may do harm. It is an operator's choice. */
async function mayUndo(task: Task): Promise<boolean> {
  const { ledger } = task;
  const cause = ledger.reason?.kind;
  if (cause === 'requested') return true;
  const point = pointOfNoReturn(ledger);
  const kind = point
    ? 'past_no_return'
    : cause === 'handover' || cause === 'reset' || cause === 'interrupted'
      ? cause
      : undefined;
  const about = point ?? ledger.landed.findLast(isUndoable);
  if (!kind || !about) return true;

  const chosen = [...ledger.decided.values()].find(
    ({ question, decision }) => question.kind === 'past_no_return' && ['rollback', 'leave'].includes(decision.action),
  );
  const message = point
    ? pastNoReturn(ledger)
    : `${ledger.reason?.message.replace(/[^.!?]$/, '$&.')} Its writes stand. Answer rollback to undo them, or leave to keep them.`;
  const { action } =
    chosen?.decision ?? (await task.escalate(about, { kind, message, actions: ['rollback', 'leave'] }));
  return action === 'rollback';
}
