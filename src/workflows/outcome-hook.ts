import { scheduleActivity, startChild } from '@temporalio/workflow';
import type { Outcome } from '../core/outcome.js';
import type { Task } from '../core/task.js';
import type { Encoded } from '../core/values.js';
import { FORMAT, type RequestOf } from '../protocol/envelope.js';
import { ACTIVITY, HOOK_TIMEOUT, OUTCOME_WORKFLOW } from '../protocol/names.js';
import { TIMEOUT_MARGIN } from './activity-options.js';

/** The hook runs in a workflow of its own, so that a broken one holds up neither the result nor the next request. */
export async function announceOutcome(task: Task, outcome: Outcome<Encoded>, reply: string): Promise<void> {
  const { began } = task.ledger;
  const request: RequestOf<'onOutcome'> = { began, outcome, reply };
  await task.ports.flush();
  await startChild(OUTCOME_WORKFLOW, {
    workflowId: `${OUTCOME_WORKFLOW}:${began.origin.runId}:${began.origin.ordinal}`,
    args: [{ backstitch: FORMAT, task: 0, ...request }],
    parentClosePolicy: 'ABANDON',
  }).catch((error: Error) => {
    if (error.name !== 'WorkflowExecutionAlreadyStartedError') throw error;
  });
}

export async function outcomeWorkflow(request: unknown): Promise<void> {
  await scheduleActivity(ACTIVITY.onOutcome, [request], {
    startToCloseTimeout: HOOK_TIMEOUT + TIMEOUT_MARGIN,
    scheduleToCloseTimeout: '7 days',
    retry: { maximumInterval: '5 minutes' },
  });
}
