import { CancellationScope, scheduleActivity, startChild } from '@temporalio/workflow';
import type { Notification, Ports } from '../core/ports.js';
import { OF_NO_TASK } from '../protocol/envelope.js';
import { ACTIVITY, HOOK_TIMEOUT, OUTCOME_WORKFLOW } from '../protocol/names.js';
import { TIMEOUT_MARGIN } from './activity-options.js';

/** The hook runs in a workflow of its own, so that a broken one holds up neither the task nor the next request. */
export async function startOutcomeHook(ports: Ports, notification: Notification): Promise<void> {
  const { runId, ordinal } = notification.began.origin;
  // What the hook tells of has to be in history first.
  await ports.flush();
  await CancellationScope.nonCancellable(() =>
    startChild(OUTCOME_WORKFLOW, {
      workflowId: `${OUTCOME_WORKFLOW}:${notification.escalation?.id ?? `${runId}:${ordinal}`}`,
      args: [{ ...OF_NO_TASK, ...notification }],
      parentClosePolicy: 'ABANDON',
    }),
  ).catch((error: Error) => {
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
