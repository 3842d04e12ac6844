import { continueAsNew } from '@temporalio/workflow';
import type { Closing } from '../protocol/envelope.js';
import { AgentRun } from './agent-run.js';
import { converse } from './conversation.js';
import { closeWorkflow, readStart } from './host-task.js';
import { skipPromiseStacks } from './promise-stacks.js';
import { runState } from './run-state.js';

/** The workflow of every agent, whose name is the workflow type. */
export async function agentWorkflow(argument?: unknown): Promise<Closing | void> {
  skipPromiseStacks();
  const run = new AgentRun(readStart(argument, ['conversation', 'carried']));
  runState().isOneTask = !run.start.conversation;
  const work = run.start.conversation ? converse(run) : run.serve().then(closeWorkflow);
  // The work is simply left where it is: as a throw, continue-as-new would pass through it and roll the task back.
  return Promise.race([work, run.nextStart.then((start) => continueAsNew(start))]);
}
