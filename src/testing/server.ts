import { isLocal, type Activation, type Command, type Event, type Execution } from './execution.js';
import type { Timeline } from './timeline.js';

export interface Workflow {
  readonly execution: Execution;
  /** Its code has returned. */
  readonly finished: boolean;
  /** What its code threw, which is never a task's outcome. */
  readonly error?: Error;
}

type Dispatch = (command: Command, reply: (result: unknown) => Promise<void>) => void;

/** A workflow task that is held open by local activities is renewed after this long, which makes them durable. */
const HEARTBEAT = 8000;
const TAKEOVER = 10_000;

/**
 * What Temporal does for one workflow. Local activities run inside a workflow task. Until that completes, their results
 * can be lost, its other commands have not been given, and whatever comes from outside is held back.
 */
export class Server<Code extends Workflow> {
  workflow: Code;
  private readonly history: Activation[] = [];
  private durableActivations = 0;
  private readonly durableCommands: string[] = [];
  private buffer: Event[] = [];
  private locals = new Set<number>();
  private state: 'idle' | 'working' | 'without a worker' | 'closed' = 'idle';
  private workflowTasks = 0;

  constructor(
    private readonly timeline: Timeline,
    private readonly startWorkflow: () => Code,
    private readonly dispatch: Dispatch,
  ) {
    this.workflow = startWorkflow();
  }

  async send(...events: Event[]): Promise<void> {
    this.buffer.push(...events);
    if (this.state === 'idle') await this.startTask();
  }

  /** The worker dies. Another replays what was durable. */
  crash(takeover = TAKEOVER): void {
    if (this.state === 'closed') return;
    const { commands } = this.workflow.execution;
    const isLocalResult = (event: Event) => 'command' in event && isLocal(commands[event.command] as Command);
    const lost = this.history.splice(this.durableActivations).flatMap(({ events }) => events);
    this.buffer = [...lost.filter((event) => !isLocalResult(event)), ...this.buffer];
    this.locals = new Set();
    this.state = 'without a worker';
    const task = ++this.workflowTasks;
    this.timeline.after(takeover, async () => {
      if (task !== this.workflowTasks) return;
      await this.replay();
      await this.startTask();
    });
  }

  private async replay(): Promise<void> {
    this.workflow = this.startWorkflow();
    const { execution } = this.workflow;
    for (const activation of this.history) await execution.activate(activation);
    if (execution.commands.map(summaryOf).join() !== this.durableCommands.join()) {
      throw new Error(
        'After a crash, the saga made other calls than before it. Its code has to be deterministic, and in the test kit ' +
          'it must not branch on Date or Math.random either.',
      );
    }
  }

  private async startTask(): Promise<void> {
    this.state = 'working';
    const task = ++this.workflowTasks;
    this.timeline.after(
      HEARTBEAT,
      () => task === this.workflowTasks && this.state === 'working' && this.completeTask(),
    );
    await this.activate(this.buffer.splice(0));
  }

  private async activate(events: Event[]): Promise<void> {
    const { locals, workflow } = this;
    const { execution } = workflow;
    const activation = { at: this.timeline.now, events };
    this.history.push(activation);
    await execution.activate(activation);
    if (workflow.error) throw workflow.error;

    for (const index of execution.pending.keys()) {
      const command = execution.commands[index] as Command;
      if (!isLocal(command) || locals.has(index)) continue;
      locals.add(index);
      this.dispatch(command, async (result) => {
        if (locals !== this.locals || this.state === 'closed') return;
        locals.delete(index);
        await this.activate([{ command: index, result: JSON.stringify(result) }]);
      });
    }
    if (locals.size === 0) await this.completeTask();
  }

  private async completeTask(): Promise<void> {
    const { execution, finished } = this.workflow;
    // A workflow cannot close over a signal that it has not seen. Its task is thrown away, and run again.
    if (finished && this.buffer.some((event) => !('command' in event))) return this.crash(0);

    this.durableActivations = this.history.length;
    for (const command of execution.commands.slice(this.durableCommands.length)) {
      const index = this.durableCommands.push(summaryOf(command)) - 1;
      const reply = (result: unknown) => this.send({ command: index, result: JSON.stringify(result) });
      if (command.name === 'timer') this.timeline.after(Math.max(1, Number(command.payload)), () => reply(null));
      else if (!isLocal(command)) this.dispatch(command, reply);
    }
    this.state = finished ? 'closed' : 'idle';
    if (!finished && (this.buffer.length > 0 || this.locals.size > 0)) await this.startTask();
  }
}

/** Like Temporal, a replay does not compare arguments. Unlike it, it does compare the tool. */
function summaryOf({ name, payload }: Command): string {
  return name === 'prepare' ? (JSON.parse(payload) as { tool: string }).tool : name;
}
