import type { AgentPorts } from '../ports.js';
import type { Task } from '../task.js';
import type { Desk } from './desk.js';
import type { Memory } from './memory.js';
import type { AgentPlan } from './plan.js';

/** An agent at work on one request. */
export interface WorkingAgent {
  task: Task;
  ports: AgentPorts;
  plan: AgentPlan;
  memory: Memory;
  desk: Desk;
  /** The agent whose tool this one is. */
  parent?: WorkingAgent;
}

/** It, and then those that it is nested in. */
export const lineOf = (agent: WorkingAgent): WorkingAgent[] =>
  agent.parent ? [agent, ...lineOf(agent.parent)] : [agent];

export function tellModel({ memory }: WorkingAgent, text: string): void {
  memory.transcript.push({ role: 'notice', text });
}

/** Moves the user's new messages into the transcript. */
export function hear({ desk, memory }: WorkingAgent): void {
  for (const text of desk.state.notices.splice(0)) memory.transcript.push({ role: 'notice', text });
  for (const { text = '' } of desk.hear()) {
    memory.transcript.push({ role: 'user', text, open: true });
    memory.request.recent = [];
  }
}
