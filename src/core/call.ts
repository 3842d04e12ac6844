import { awaitApprovals } from './approvals.js';
import { deliver } from './deliver.js';
import { retryDelay } from './policy.js';
import { effectOf, settlingOf, type Step } from './step.js';
import type { Task } from './task.js';
import type { StepResult } from './transcript.js';
import type { Encoded } from './values.js';

/** Takes a step that saga code or a model has called as far as it goes before the commit. */
export async function runStep(task: Task, step: Step): Promise<StepResult> {
  if (step.state !== 'pending') return resultOf(step);
  task.reserveFor(step);
  task.stopIfOutOfRoom();

  const sentAtOnce = effectOf(step) === 'irreversible' && !step.policy?.hold;
  if (sentAtOnce && !task.stopped) {
    await awaitApprovals(task, [step]);
    await task.ports.flush();
  }

  let output: Encoded;
  if (task.stopped || step.state !== 'pending') drop(task, step, 'the task stopped');
  else if (step.policy?.hold) task.record({ type: 'held', step: step.step });
  else if (effectOf(step) === 'read') output = await read(task, step);
  else await deliver(task, step);
  task.reserveFor(step);
  return resultOf(step, output);
}

/** Marks a step as never to be sent, unless it has been. */
export function drop(task: Task, step: Step, why: string): void {
  if (step.state === 'pending' || step.state === 'held') task.record({ type: 'dropped', step: step.step, why });
}

async function read(task: Task, step: Step): Promise<Encoded> {
  const { ports } = task;
  for (let attempt = 1; ; attempt++) {
    const answered = await ports.read(task.requestFor(step, attempt));
    task.absorb(answered);
    const { answer } = answered;
    if (answer.kind === 'returned' || answer.kind === 'absent') return 'output' in answer ? answer.output : undefined;

    const { problem } = answer;
    const mayRetry = problem.kind !== 'rejected' && ports.budget.hasRoomForRetries;
    const delay = mayRetry
      ? retryDelay(settlingOf(step), attempt, ports.random(), step.delivery.retryAfter)
      : undefined;
    if (delay === undefined || (await ports.wait(() => task.stopped, delay))) {
      task.record({ type: 'failed', step: step.step, problem });
      return undefined;
    }
  }
}

function resultOf({ state, delivery, why, output }: Step, readOutput?: Encoded): StepResult {
  if (state === 'read') return { status: 'done', output: readOutput };
  if (state === 'applied') return { status: 'done', output };
  if (state === 'held') return { status: 'queued' };
  if (state === 'failed' && delivery.problem) return { status: 'failed', problem: delivery.problem };
  return { status: 'unsent', why: why ?? 'the task stopped' };
}
