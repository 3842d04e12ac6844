import { ApplicationFailure, CancelledFailure, ChildWorkflowFailure, executeChild } from '@temporalio/workflow';
import type { Duration } from '../core/duration.js';
import type { CatalogueOf, WithContext } from '../core/types.js';
import { decode } from '../core/values.js';
import type { Closing } from '../protocol/envelope.js';
import { outcomeIn } from '../protocol/fold.js';
import { STARTED_AS_TASK } from '../protocol/names.js';
import { refusal } from './host-task.js';
import { refuseInsideSaga, startOf, TaskFailed } from './saga.js';

export type ChildOptions = WithContext & {
  /** An id is used once, so a parent that is reset or retried cannot make the task's writes again. */
  id: string;
  deadline?: Duration;
  /** By default the parent's. */
  taskQueue?: string;
};

export type ChildTasks<Tasks> = {
  [Name in keyof Tasks]: Tasks[Name] extends { input: infer Input; output: infer Output }
    ? (input: Input, options: ChildOptions) => Promise<Output>
    : never;
};

/**
 * Agents and sagas as functions that run them as child workflows. Each returns the output if the task commits, and
 * throws if not. If the parent closes first, the task rolls back.
 */
export function childTasks<Module = never>(): ChildTasks<CatalogueOf<Module>> {
  const starterOf = (name: string) => (input: unknown, options: ChildOptions) => runChild(name, input, options);
  return new Proxy({} as ChildTasks<CatalogueOf<Module>>, {
    get: (_, name) => (typeof name === 'string' && name !== 'then' ? starterOf(name) : undefined),
  });
}

async function runChild(name: string, input: unknown, options: ChildOptions | undefined): Promise<unknown> {
  refuseInsideSaga();
  if (!options?.id) throw refusal('A child task needs an id.');
  try {
    const closing = (await executeChild(name, {
      workflowId: options.id,
      taskQueue: options.taskQueue,
      args: [startOf(input, options)],
      memo: STARTED_AS_TASK,
      parentClosePolicy: 'REQUEST_CANCEL',
      cancellationType: 'WAIT_CANCELLATION_COMPLETED',
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
    })) as Closing;
    const outcome = outcomeIn(closing);
    if (outcome?.status === 'committed') return decode(outcome.output);
    throw ApplicationFailure.nonRetryable(`Workflow "${name}" is not an agent or a saga.`);
  } catch (error) {
    const cause = error instanceof ChildWorkflowFailure ? error.cause : undefined;
    const outcome = cause instanceof ApplicationFailure ? outcomeIn(cause.details?.[0]) : undefined;
    if (outcome && outcome.status !== 'committed') throw new TaskFailed(outcome);
    throw cause instanceof CancelledFailure ? cause : error;
  }
}
