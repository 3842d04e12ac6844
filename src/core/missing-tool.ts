import type { Problem } from './entries.js';
import type { Step } from './step.js';
import type { Task } from './task.js';
import { stepLabel } from './text.js';

/** The code of a call for which the worker has no function: a fault of the deployment, and not of the target. */
export const TOOL_MISSING = 'backstitch_tool_missing';

export const isMissingTool = (problem: Problem | undefined): boolean => problem?.code === TOOL_MISSING;

/** Returns whether to try again. Nothing is in doubt, so the question lapses once the call is no longer wanted. */
export async function escalateMissingTool(task: Task, step: Step, unwanted: () => boolean): Promise<boolean> {
  const { action } = await task.escalate(
    step,
    {
      kind: 'tool_missing',
      message:
        `${stepLabel(step)} was not sent, since the worker has no such tool. ` +
        'Deploy a worker that has it and answer retry, or answer not_applied to let the call fail.',
      safeRetry: {},
      actions: ['retry', 'not_applied'],
      problem: step.delivery.problem,
    },
    unwanted,
  );
  return action === 'retry';
}
