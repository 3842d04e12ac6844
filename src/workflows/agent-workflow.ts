import { workflowInfo } from '@temporalio/workflow';
import { runAgent } from '../core/agent.js';
import type { Closing } from '../protocol/envelope.js';
import { closeWorkflow, hostTask, readStart } from './host-task.js';

/** The workflow of every agent. The workflow type is the agent's name. */
export async function agentWorkflow(start?: unknown): Promise<Closing> {
  const { input, context, deadline } = readStart(start);
  const ended = await hostTask({
    request: { name: workflowInfo().workflowType, agent: true, input, context },
    deadline,
    work(task, ports, beginning) {
      if (!beginning.plan) throw new Error('The worker gave no plan for the agent.');
      return runAgent(task, ports, beginning.plan, beginning.input);
    },
  });
  return closeWorkflow(ended);
}
