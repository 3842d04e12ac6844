import { ENGINE, type Question } from './questions.js';
import type { Step } from './step.js';
import type { Task } from './task.js';
import { stepLabel } from './text.js';

const ASK = {
  user: { kind: 'confirmation', actions: ['confirm', 'decline'], verb: 'confirm' },
  operator: { kind: 'approval', actions: ['approve', 'deny'], verb: 'approve' },
} as const;

/**
 * Gets every yes that the steps still need, and returns the steps that were denied. Users are asked first, so that no
 * operator is troubled with what they do not want. It also returns when the work is called off.
 */
export async function awaitApprovals(task: Task, steps: Step[]): Promise<Step[]> {
  for (const who of ['user', 'operator'] as const) {
    if (task.calledOff) break;
    const { kind, actions, verb } = ASK[who];
    const asked = steps.flatMap((step) => {
      const need = step.needs?.[who];
      if (!need) return [];
      const message = `${stepLabel(step)} is sent only if you ${verb} it. ${need.reason ?? ''}`.trim();
      const question = task.ask(step, {
        kind,
        message,
        reason: need.reason,
        actions: [...actions],
        expiresAt: task.ports.now() + need.expiry,
      });
      return [{ step, question, expiry: need.expiry }];
    });
    if (asked.length === 0) continue;

    task.ports.publish();
    await Promise.all(asked.map(({ step, question, expiry }) => awaitDecision(task, step, question, expiry)));
    const denied = steps.filter(({ state }) => state === 'unsent');
    if (denied.length > 0) return denied;
  }
  return [];
}

async function awaitDecision(task: Task, step: Step, { id, kind }: Question, expiry: number): Promise<void> {
  const open = () => task.ledger.open.has(id);
  await task.ports.wait(() => !open() || task.calledOff, expiry);
  if (open()) {
    if (kind === 'confirmation' && !task.calledOff)
      task.stop({ kind: 'idle', message: 'The user did not answer in time.' });
    if (task.calledOff) task.withdraw(id);
    else task.decide({ id, action: 'deny', by: ENGINE, reason: 'the request for approval expired' });
  }
  // A model is told of a denial and can choose again. A saga cannot.
  if (step.state === 'unsent' && (task.nested ? task.nested.isSaga : !task.ledger.began.agent)) {
    task.fail({ kind: 'denied', step: step.step, message: `${stepLabel(step)} was ${step.why}` });
  }
}
