import { ApplicationFailure, CancellationScope, CancelledFailure, workflowInfo } from '@temporalio/workflow';
import type { Duration } from '../core/duration.js';
import type { NotCommitted, Outcome } from '../core/outcome.js';
import type { AgentPorts } from '../core/ports.js';
import { runTask } from '../core/run.js';
import {
  callSaga,
  checkInput,
  SAGA,
  type SagaCode,
  type SagaDefinition,
  type SagaOptions,
} from '../core/saga-definition.js';
import { runSagaCode } from '../core/saga.js';
import { messageOf } from '../core/text.js';
import type { Stored, TaskTypes, WithContext } from '../core/types.js';
import { decode, encode, type Encoded } from '../core/values.js';
import type { Closing, Start } from '../protocol/envelope.js';
import { FAILURE } from '../protocol/names.js';
import { exportNamed } from './exports.js';
import { closeWorkflow, headline, hostTask, readStart, refusal, wasCancelled, type Ended } from './host-task.js';
import { skipPromiseStacks } from './promise-stacks.js';
import { runState } from './run-state.js';

export type RunOptions = WithContext & {
  /** What `status` calls the task. By default the workflow's type. */
  name?: string;
  deadline?: Duration;
};

/** Exported from a workflow file, it is a workflow. */
export interface Saga<Input, Output> extends TaskTypes<Input, Stored<Output>> {
  (start: Start): Promise<Closing>;
  /** Runs it as one task inside the current workflow. Returns its output if it commits, and throws if not. */
  run(input: Input, ...options: object extends RunOptions ? [RunOptions?] : [RunOptions]): Promise<Stored<Output>>;
}

/** What `saga.run` and a child task throw when the task did not commit. Uncaught, it fails the workflow. */
export class TaskFailed extends ApplicationFailure {
  constructor(readonly outcome: NotCommitted) {
    super(headline(outcome), FAILURE[outcome.status], true, [outcome]);
  }

  // The inherited test accepts any ApplicationFailure.
  static override [Symbol.hasInstance](value: unknown): boolean {
    return Object.prototype.isPrototypeOf.call(TaskFailed.prototype, value as object);
  }
}

export function defineSaga<Tools>() {
  return <Input = void, Output = void, Given = Input>(
    code: SagaCode<Tools, Input, Output>,
    options: SagaOptions<Input, Given> = {},
  ): Saga<Given, Output> => {
    const saga = { ...options, code } as SagaDefinition;

    async function run(input: Given, options: RunOptions = {}): Promise<Stored<Output>> {
      const start = startOf(input, options);
      const outcome = await insideWorkflow((scope) => hostSaga(saga, start, scope, options.name));
      if (outcome.status === 'committed') return decode(outcome.output) as Stored<Output>;
      throw wasCancelled(outcome) ? new CancelledFailure(headline(outcome)) : new TaskFailed(outcome);
    }

    async function workflow(start: Start) {
      skipPromiseStacks();
      runState().isOneTask = true;
      return closeWorkflow(await hostSaga(saga, readStart(start), sagaScope()));
    }
    return Object.assign(workflow, { run, [SAGA]: saga });
  };
}

const sagaScopes = new WeakSet<CancellationScope>();

export function refuseInsideSaga(): void {
  for (let outer: CancellationScope | undefined = CancellationScope.current(); outer; outer = outer.parent) {
    if (sagaScopes.has(outer)) throw new Error('A task cannot run inside a saga, whose rollback would not undo it.');
  }
}

/** The scope of a saga's code. No cancel reaches it from outside, so none can leave a rejection of its own unhandled. */
function sagaScope(): CancellationScope {
  refuseInsideSaga();
  const scope = new CancellationScope({ cancellable: true, parent: new CancellationScope({ cancellable: false }) });
  sagaScopes.add(scope);
  return scope;
}

async function insideWorkflow(host: (scope: CancellationScope) => Promise<Ended>): Promise<Outcome<Encoded>> {
  const scope = sagaScope();
  const run = runState();
  run.sagasRunning++;
  try {
    const { outcome, ports } = await host(scope);
    await ports.flush();
    // Ends any timer or activity that the saga's code is still waiting on.
    if (outcome.status !== 'committed' && !run.closing) scope.cancel();
    return outcome;
  } finally {
    run.sagasRunning--;
    // The code that was waiting for this task is gone.
    if (run.closing) await new Promise(() => undefined);
  }
}

async function hostSaga(
  saga: SagaDefinition,
  start: Start,
  scope: CancellationScope,
  name = workflowInfo().workflowType,
): Promise<Ended> {
  const checked = await checkInput(saga, name, start.input);
  if ('refusal' in checked) throw refusal(checked.refusal);
  return hostTask({
    request: { name, agent: false, context: start.context, trace: start.trace },
    deadline: start.deadline ?? saga.deadline,
    run: (task) =>
      runTask(task, () => runSagaCode(task, (call) => scope.run(() => callSaga(saga, task, call, checked.input)))),
  });
}

export function startOf(input: unknown, { context, deadline }: RunOptions): Start {
  try {
    return { input: encode(input), context: encode(context), deadline };
  } catch (error) {
    throw refusal(`The task's input or context cannot be stored: ${messageOf(error)}.`);
  }
}

/** The code of a saga that is an agent's tool. */
export function nestedSaga(name: string): ReturnType<AgentPorts['sagaFor']> {
  const saga = (Object(exportNamed(name)) as { [SAGA]?: SagaDefinition })[SAGA];
  const scope = sagaScope();
  return saga && { ...saga, code: (...args) => scope.run(() => saga.code(...args)), abandon: () => scope.cancel() };
}
