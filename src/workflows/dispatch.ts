import {
  scheduleLocalActivity,
  upsertMemo,
  workflowInfo,
  type ChildWorkflowOptions,
  type Workflow,
} from '@temporalio/workflow';
import { SAGA } from '../core/saga-definition.js';
import { OF_NO_TASK, type LateRollback, type NotifyRequest, type ResultOf } from '../protocol/envelope.js';
import { LOCK_WORKFLOW, type LockStart } from '../protocol/locks.js';
import {
  ACTIVITY,
  HOOK_TIMEOUT,
  MEMO,
  OUTCOME_WORKFLOW,
  QUESTION_WORKFLOW,
  ROLLBACK_WORKFLOW,
  STARTED_AS_TASK,
} from '../protocol/names.js';
import { localOptions } from './activity-options.js';
import { agentWorkflow } from './agent-workflow.js';
import { exportNamed, setExports } from './exports.js';
import { lockWorkflow } from './lock-workflow.js';
import { outcomeWorkflow } from './outcome-hook.js';
import { questionWorkflow } from './question-workflow.js';
import { rollbackWorkflow } from './takeover.js';

function theirFallback(): (Workflow & { workflowDefinitionOptions?: unknown }) | undefined {
  // The default export of a CommonJS module is all of its exports.
  const fallback = exportNamed('default');
  const candidates = [fallback, (fallback as { default?: unknown } | undefined)?.default];
  return candidates.find((each) => typeof each === 'function') as Workflow | undefined;
}

/** The workflow for the types that the user's file does not export: agents, and Backstitch's own. */
export function fallbackBeside(theirs: object): Workflow {
  setExports(theirs);
  const workflowDefinitionOptions = theirFallback()?.workflowDefinitionOptions;
  return workflowDefinitionOptions
    ? Object.assign((...args: unknown[]) => dispatch(...args), { workflowDefinitionOptions })
    : dispatch;
}

function dispatch(...args: unknown[]): Promise<unknown> {
  const { workflowType, memo } = workflowInfo();
  if (workflowType === OUTCOME_WORKFLOW) return outcomeWorkflow(args[0]);
  if (workflowType === QUESTION_WORKFLOW) return questionWorkflow(args[0] as NotifyRequest);
  if (workflowType === ROLLBACK_WORKFLOW) return rollbackWorkflow(args[0] as LateRollback);
  if (workflowType === LOCK_WORKFLOW) return lockWorkflow(args[0] as LockStart);
  if (memo?.[MEMO] === STARTED_AS_TASK[MEMO]) return agentWorkflow(args[0]);
  return theirFallback()?.(...args) ?? startedByHand(workflowType, args[0]);
}

/** It may be a workflow of the user's that only newer workers have, which has to wait for one and must not be refused. */
async function startedByHand(name: string, argument: unknown): Promise<unknown> {
  const request = { ...OF_NO_TASK, name };
  const { has } = await scheduleLocalActivity<ResultOf<'hasAgent'>>(
    ACTIVITY.hasAgent,
    [request],
    localOptions(HOOK_TIMEOUT),
  );
  if (!has)
    throw new TypeError(`The worker has no agent, and its workflow bundle exports no function, named '${name}'.`);
  upsertMemo(STARTED_AS_TASK);
  return agentWorkflow(argument);
}

/** Whether a child workflow is one task, as far as this bundle can tell. */
export function isTask(workflowType: string, { taskQueue, memo }: ChildWorkflowOptions): boolean {
  if (memo?.[MEMO] === STARTED_AS_TASK[MEMO]) return true;
  const workflow = exportNamed(workflowType);
  if (workflow) return SAGA in Object(workflow);
  return !theirFallback() && (taskQueue ?? workflowInfo().taskQueue) === workflowInfo().taskQueue;
}
