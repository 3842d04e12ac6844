import { workflowInfo } from '@temporalio/workflow';
import { Desk } from '../core/agent/desk.js';
import { newMemory, type Memory } from '../core/agent/memory.js';
import { serveRequest } from '../core/agent/request.js';
import type { WorkingAgent } from '../core/agent/working-agent.js';
import type { Usage } from '../core/budget.js';
import { resumeEntry } from '../core/ledger.js';
import { LIMITS } from '../core/limits.js';
import type { AgentPorts } from '../core/ports.js';
import { asText } from '../core/readable.js';
import type { Message } from '../core/transcript.js';
import { sizeOf } from '../core/values.js';
import { FORMAT, type Carried, type Start } from '../protocol/envelope.js';
import { hostTask, type Ended } from './host-task.js';
import { startOutcomeHook } from './outcome-hook.js';
import { runState } from './run-state.js';
import { nestedSaga } from './saga.js';
import { TemporalPorts } from './temporal-ports.js';

const LONG_HISTORY: Usage = { events: 4000, bytes: 4 * 1024 * 1024 };

/** A worker that takes a task over has to replay its run well within the workflow task timeout. */
const TURNS_PER_RUN = 200;

/** Measuring a state that was too large to carry is costly, so it is not tried again at every turn. */
const TURNS_BETWEEN_TRIES = 50;

/** One workflow run of an agent: what it remembers between requests, and how it hands that to the next run. */
export class AgentRun {
  readonly desk: Desk;
  readonly memory: Memory;
  /** Resolves when the agent is to go on in a new run. */
  readonly nextStart: Promise<Start>;
  /** The request that the previous run left open, until it is taken up. */
  resumed: Carried['request'];
  private startNextRun!: (start: Start) => void;
  private turns = 0;
  private nextTryAt = 0;

  constructor(readonly start: Start) {
    const { carried, conversation } = start;
    const earlier = (conversation?.history ?? []).map(({ role, text }): Message =>
      role === 'user' ? { role, text } : { role, content: [{ type: 'text', text: text.toWellFormed() }] },
    );
    this.memory = carried?.memory ?? newMemory(earlier);
    this.desk = new Desk(new TemporalPorts(runState(), 0), conversation !== undefined, carried?.desk);
    this.resumed = carried?.request;
    this.nextStart = new Promise((resolve) => (this.startNextRun = resolve));
  }

  /** Runs one request as a task. */
  async serve(): Promise<Ended> {
    const { desk, memory, resumed, start } = this;
    const { input, context, deadline } = start;
    this.resumed = undefined;
    const trace = desk.conversation ? desk.state.inbox[0]?.trace : start.trace;
    return hostTask({
      request: {
        name: workflowInfo().workflowType,
        agent: true,
        input,
        context,
        conversation: desk.conversation,
        trace,
      },
      deadline,
      resumed,
      effort: memory.request.used,
      run: (task, temporal, beginning) => {
        const { plan } = beginning;
        if (!plan) throw new Error('The worker gave no plan for the agent.');
        if (!desk.conversation && !resumed)
          memory.transcript.push({ role: 'user', text: asText(beginning.input), open: true });
        const ports: AgentPorts = {
          think: (request, interrupted) => temporal.think(request, interrupted),
          verify: (request) => temporal.verify(request),
          report: (notification) => startOutcomeHook(temporal, notification),
          sagaFor: (_, name) => nestedSaga(name),
          checkpoint: () => this.checkpoint(agent),
        };
        const agent: WorkingAgent = { task, ports, plan, memory, desk };
        return serveRequest(agent);
      },
    });
  }

  /** Never returns, unless the state is too large to carry. Every entry must have been recorded. */
  async continueWith(request?: Carried['request']): Promise<void> {
    const carried: Carried = { backstitch: FORMAT, task: 1, memory: this.memory, desk: this.desk.state, request };
    // The input and the context stay, so that a second start of this id can be compared with them.
    const next = { ...this.start, conversation: this.start.conversation && {}, carried };
    if (sizeOf(next) > LIMITS.carriedBytes) return;
    this.startNextRun(next);
    await new Promise(() => undefined);
  }

  private async checkpoint({ task, plan }: WorkingAgent): Promise<void> {
    const long = ++this.turns > TURNS_PER_RUN || task.ports.budget.hasGrownPast(LONG_HISTORY);
    if (task.stopped || !long || this.turns < this.nextTryAt) return;
    await task.ports.flush();
    await runState().published();
    if (task.stopped) return;
    const { deadline, elapsed } = task.clock;
    await this.continueWith({ entry: resumeEntry(task.ledger), plan, deadline, elapsed });
    this.nextTryAt = this.turns + TURNS_BETWEEN_TRIES;
  }
}
