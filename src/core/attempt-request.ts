import type { Began } from './entries.js';
import { LIMITS } from './limits.js';
import type { AttemptRequest } from './ports.js';
import { settlingOf, type Step } from './step.js';

/** What every attempt of a call is given. */
export const requestOfCall = (
  { name, agent, variant, dryRun, context, origin, trace }: Began,
  { step, tool, key, input }: Pick<Step, 'step' | 'tool' | 'key'> & Partial<Pick<Step, 'input'>>,
) => ({
  agent: agent ? name : undefined,
  variant,
  dryRun,
  taskId: origin.workflowId,
  trace,
  context,
  step,
  tool,
  key,
  input,
});

/** Such as `undo chargeCard`, for the subject `chargeCard`. Temporal's timeline and the test kit's faults call an attempt that. */
export const attemptName = ({ lookUp, undo, capture }: Partial<AttemptRequest>, subject: string): string =>
  `${lookUp ? 'look up ' : ''}${undo ? 'undo ' : capture ? 'capture ' : ''}${subject}`;

/** For logs and metrics. */
export const operationOf = ({ undo, capture }: AttemptRequest) =>
  undo ? 'compensation' : capture ? 'capture' : 'call';

export function requestFor(began: Began, step: Step, attempt: number): AttemptRequest {
  const { output, before, policy } = step;
  return {
    ...requestOfCall(began, step),
    before,
    route: policy?.route,
    undo: step.state === 'undoing' ? { output, overwrite: step.delivery.overwrite } : undefined,
    attempt,
    timeout: settlingOf(step).timeout,
    maxResultBytes: policy?.hold ? LIMITS.heldResultBytes : undefined,
  };
}
