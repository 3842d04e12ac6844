import type { begin } from '../activities/begin.js';
import { Desk } from '../core/agent/desk.js';
import { newMemory } from '../core/agent/memory.js';
import { serveRequest } from '../core/agent/request.js';
import type { Entry } from '../core/entries.js';
import { objectionTo } from '../core/questions.js';
import { asText } from '../core/readable.js';
import { runTask } from '../core/run.js';
import { callSaga, checkInput, type SagaDefinition } from '../core/saga-definition.js';
import { runSagaCode } from '../core/saga.js';
import { CANCELLED, Task } from '../core/task.js';
import { Execution, type Signal } from './execution.js';
import { FAULTS_AT, numbered, type Faults } from './faults.js';
import type { LoadedScenario } from './scenario.js';
import type { Workflow } from './server.js';

const refused = (why: string) => new Error(`The task was refused. ${why}`);

/** The workflow of a scenario: one task, or a conversation. It hosts the real core, as `workflows/` does on Temporal. */
export class SimulatedWorkflow implements Workflow {
  readonly execution: Execution;
  readonly tasks: Task[] = [];
  finished = false;
  error?: Error;
  private readonly desk: Desk;
  private readonly memory = newMemory([]);
  private cancelled = false;
  private commits = 0;

  constructor(
    private readonly scenario: LoadedScenario,
    private readonly faults: Faults,
  ) {
    this.execution = new Execution(
      faults.seed,
      (tool) => scenario.host.registry.toolsOf(scenario.name).get(tool)?.inner?.saga,
    );
    this.execution.onSignal = (signal) => this.onSignal(signal);
    this.execution.onRecord = (entry) => this.onRecord(entry);
    this.desk = new Desk(this.execution, scenario.messages !== undefined);
    const { saga, messages } = scenario;
    (saga ? this.runSaga(saga) : messages ? this.converse() : this.serve())
      .then(() => this.execution.published())
      .then(
        () => (this.finished = true),
        (error: Error) => (this.error = error),
      );
  }

  private async runSaga(saga: SagaDefinition): Promise<void> {
    const checked = await checkInput(saga, this.scenario.name, this.scenario.input);
    if ('refusal' in checked) throw refused(checked.refusal);
    const { task } = await this.begin();
    await runTask(task, () =>
      runSagaCode(task, (call) =>
        callSaga(saga, task, call, checked.input).catch((error: Error | undefined) => {
          if (error?.name === 'IllegalStateError') this.error = needsTemporal(error);
          throw error as Error;
        }),
      ),
    );
  }

  private async serve(): Promise<void> {
    const { desk, memory, execution } = this;
    const { task, plan, input } = await this.begin();
    if (!plan) throw new Error('The worker gave no plan for the agent.');
    if (!desk.conversation) memory.transcript.push({ role: 'user', text: asText(input), open: true });
    await serveRequest({ task, ports: execution, plan, memory, desk });
  }

  private async converse(): Promise<void> {
    for (;;) {
      await this.execution.wait(() => this.desk.hasMail || this.cancelled);
      if (this.cancelled) return;
      await this.serve();
      await this.execution.flush();
    }
  }

  private async begin() {
    const request = { ordinal: this.tasks.length + 1 };
    const beginning = await this.execution.run<Awaited<ReturnType<typeof begin>>>({ name: 'begin', request });
    if ('refusal' in beginning) throw refused(beginning.refusal);
    const deadline = this.scenario.deadline ?? beginning.deadline;
    const task = new Task(this.execution, beginning.entries[0], { deadline });
    this.tasks.push(task);
    if (this.cancelled) task.stop(CANCELLED);
    return { ...beginning, task };
  }

  private onSignal(signal: Signal): void {
    const task = this.tasks.at(-1);
    if ('letter' in signal) this.desk.receive(signal.letter);
    else if ('cancel' in signal) {
      this.cancelled = true;
      task?.stop(CANCELLED);
    } else if (task && !objectionTo(signal.decision, [task.ledger], this.execution.now())) task.decide(signal.decision);
  }

  private onRecord({ type }: Entry): void {
    if (type !== 'committing') return;
    const name = numbered('the commit', ++this.commits);
    if (this.faults.at({ name, subject: name, kinds: FAULTS_AT.commit }).kind) {
      this.tasks.at(-1)?.stop({ kind: 'verify', message: 'The last check failed (an injected fault).' });
    }
  }
}

const needsTemporal = (cause: Error) =>
  new Error(
    `The saga calls a function of @temporalio/workflow, which needs a server (${cause.message}). To wait, use \`sleep\` ` +
      "from the saga's third argument. Move anything else into a tool, or into the workflow that runs the saga.",
    { cause },
  );
