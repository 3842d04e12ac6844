import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { Closing, LateRollback, NotifyRequest } from '../protocol/envelope.js';
import { OUTCOME_WORKFLOW, QUESTION_WORKFLOW, ROLLBACK_WORKFLOW } from '../protocol/names.js';
import { AgentRun } from './agent-run.js';
import { converse } from './conversation.js';
import { closeWorkflow, readStart } from './host-task.js';
import { outcomeWorkflow } from './outcome-hook.js';
import { questionWorkflow } from './question-workflow.js';
import { runState } from './run-state.js';
import { rollbackWorkflow } from './takeover.js';

/** The workflow of every agent, whose name is the workflow type, and Backstitch's own three. */
export async function agentWorkflow(argument?: unknown): Promise<Closing | void> {
  const { workflowType } = workflowInfo();
  if (workflowType === OUTCOME_WORKFLOW) return outcomeWorkflow(argument);
  if (workflowType === QUESTION_WORKFLOW) return questionWorkflow(argument as NotifyRequest);
  if (workflowType === ROLLBACK_WORKFLOW) return rollbackWorkflow(argument as LateRollback);
  const run = new AgentRun(readStart(argument, ['conversation', 'carried']));
  runState().isOneTask = !run.start.conversation;
  const work = run.start.conversation ? converse(run) : run.serve().then(closeWorkflow);
  // The work is simply left where it is: as a throw, continue-as-new would pass through it and roll the task back.
  return Promise.race([work, run.nextStart.then((start) => continueAsNew(start))]);
}
