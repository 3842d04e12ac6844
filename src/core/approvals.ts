import type { Question } from './questions.js';
import type { Step } from './step.js';
import type { Task } from './task.js';
import { stepLabel } from './text.js';

/**
 * Asks for every approval that the steps still need, all at once, and returns the steps that were denied.
 * A model is told of a denial and can choose again. A saga cannot, so a denial stops it.
 */
export async function awaitApprovals(task: Task, steps: Step[]): Promise<Step[]> {
  const asked = steps.flatMap((step) => {
    const expiry = step.policy?.approvalExpiry;
    if (expiry === undefined || step.approved) return [];
    const question = task.ask(step, {
      kind: 'approval',
      message: `${stepLabel(step)} cannot be undone, and is sent only if you approve it.`,
      actions: ['approve', 'deny'],
      expiresAt: task.ports.now() + expiry,
    });
    return [{ step, question, expiry }];
  });
  if (asked.length === 0) return [];

  task.ports.publish();
  await Promise.all(
    asked.map(async ({ step, question, expiry }) => {
      await awaitDecision(task, question, expiry);
      if (!step.approved && !task.ledger.began.agent) {
        task.stop({ kind: 'denied', step: step.step, message: `${stepLabel(step)} was ${step.why}` });
      }
    }),
  );
  return asked.map(({ step }) => step).filter((step) => !step.approved);
}

async function awaitDecision(task: Task, { id }: Question, expiry: number): Promise<void> {
  const open = () => task.ledger.open.has(id);
  await task.ports.wait(() => !open() || task.stopped, expiry);
  const reason = task.stopped ? 'the task stopped' : 'the request for approval expired';
  if (open()) task.decide({ id, action: 'deny', by: 'Backstitch', reason });
}
