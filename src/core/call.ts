import { awaitApprovals } from './approvals.js';
import { requestFor } from './attempt-request.js';
import { deliver } from './deliver.js';
import type { Answer, Problem } from './entries.js';
import { lockFor } from './locks.js';
import { retryDelay } from './policy.js';
import { effectOf, settlingOf, type Step } from './step.js';
import type { Task } from './task.js';
import type { Notes } from './transcript.js';
import type { Encoded } from './values.js';

/** What the caller of a step, saga code or a model, is told. */
export type StepResult =
  | { status: 'done'; output: Encoded; notes?: Notes }
  | { status: 'queued' }
  | { status: 'failed'; problem: Problem }
  | { status: 'unsent'; why: string };

/** Takes a step that saga code or a model has called as far as it goes before the commit. */
export async function runStep(task: Task, step: Step, runNested?: () => Promise<void>): Promise<StepResult> {
  if (step.state !== 'pending') return resultOf(step, outputOf(takeEarlyAnswer(task, step)));
  task.reserveFor(step);
  task.stopIfOutOfRoom();

  if (!step.policy?.hold) await awaitApprovals(task, [step]);
  if (step.locks && step.state === 'pending') await lockFor(task, step);
  if (!step.policy?.capture) return send(task, step, runNested);
  // Side by side, one write could capture the other's state and then be undone last.
  return task.oneAtATime('capture', async () => {
    if (!task.calledOff && step.state === 'pending') await read(task, step, true);
    return send(task, step);
  });
}

async function send(task: Task, step: Step, runNested?: () => Promise<void>): Promise<StepResult> {
  // The last look for a cancel, or for a message that was sent while the model was thinking.
  const lastLook =
    effectOf(step) === 'irreversible' || (task.inbox && effectOf(step) !== 'read' && !step.policy?.nested);
  if (lastLook && !step.policy?.hold && !task.calledOff) await task.ports.flush();

  let output: Encoded;
  if (task.calledOff || step.state !== 'pending') drop(task, step, task.whyCalledOff);
  else if (step.policy?.hold) task.record({ type: 'held', step: step.step });
  else if (effectOf(step) === 'read') output = await read(task, step);
  else if (step.policy?.nested) await runNested?.();
  else await deliver(task, step);
  task.reserveFor(step);
  return resultOf(step, output);
}

/** Marks a step as never to be sent, unless it has been. */
export function drop(task: Task, step: Step, why: string): void {
  if (step.state !== 'pending' && step.state !== 'held') return;
  task.record({ type: 'dropped', step: step.step, why });
  task.reserveFor(step);
}

/** A read tool's call, or a write's capture. If that cannot be had, the step fails. */
async function read(task: Task, step: Step, capture?: true): Promise<Encoded> {
  const { ports } = task;
  for (let attempt = 1; ; attempt++) {
    let answer = takeEarlyAnswer(task, step);
    if (!answer) {
      const answered = await ports.read({ ...requestFor(task.ledger.began, step, attempt), capture });
      task.absorb(answered);
      answer = answered.answer;
    }
    if (!('problem' in answer)) return outputOf(answer);

    const { problem } = answer;
    const mayRetry = problem.kind !== 'rejected' && ports.budget.hasRoomForRetries;
    const delay = mayRetry
      ? retryDelay(settlingOf(step), attempt, ports.random(), step.delivery.retryAfter)
      : undefined;
    if (delay === undefined || (await ports.wait(() => task.calledOff, delay))) {
      task.record({ type: 'failed', step: step.step, problem });
      return undefined;
    }
  }
}

function takeEarlyAnswer({ earlyAnswers }: Task, { step }: Step): Answer | undefined {
  const answer = earlyAnswers.get(step);
  earlyAnswers.delete(step);
  return answer;
}

const outputOf = (answer: Answer | undefined) => (answer?.kind === 'returned' ? answer.output : undefined);

function resultOf({ state, delivery, why, output, notes }: Step, readOutput?: Encoded): StepResult {
  if (state === 'read') return { status: 'done', output: readOutput, notes };
  if (state === 'applied' || state === 'done') return { status: 'done', output, notes };
  if (state === 'held') return { status: 'queued' };
  if (state === 'failed' && delivery.problem) return { status: 'failed', problem: delivery.problem };
  return { status: 'unsent', why: why ?? 'the task stopped' };
}
