import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { Closing } from '../protocol/envelope.js';
import { OUTCOME_WORKFLOW } from '../protocol/names.js';
import { AgentRun } from './agent-run.js';
import { converse } from './conversation.js';
import { closeWorkflow, readStart } from './host-task.js';
import { outcomeWorkflow } from './outcome-hook.js';

/** The workflow of every agent, for one task or for a conversation. The workflow type is the agent's name. */
export async function agentWorkflow(argument?: unknown): Promise<Closing | void> {
  if (workflowInfo().workflowType === OUTCOME_WORKFLOW) return outcomeWorkflow(argument);
  const run = new AgentRun(readStart(argument, ['conversation', 'carried']));
  const work = run.start.conversation ? converse(run) : run.serve().then(closeWorkflow);
  // The work is simply left where it is: as a throw, continue-as-new would pass through it and roll the task back.
  return Promise.race([work, run.nextStart.then((start) => continueAsNew(start))]);
}
