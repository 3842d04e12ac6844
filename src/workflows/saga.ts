import { ApplicationFailure, CancellationScope, CancelledFailure, workflowInfo } from '@temporalio/workflow';
import type { Duration } from '../core/duration.js';
import type { NotCommitted, Outcome } from '../core/outcome.js';
import { runTask } from '../core/run.js';
import { runSagaCode, type SagaCall } from '../core/saga.js';
import { describeIssues, type Schema } from '../core/schema.js';
import { messageOf } from '../core/text.js';
import type { Context, Stored, TaskTypes, ToolTypes, WithContext } from '../core/types.js';
import { decode, encode, type Encoded } from '../core/values.js';
import type { Closing, Start } from '../protocol/envelope.js';
import { FAILURE } from '../protocol/names.js';
import { closeWorkflow, headline, hostTask, readStart, refusal, wasCancelled, type Ended } from './host-task.js';
import { runState } from './run-state.js';

/** The worker's tools as saga code calls them. */
export type Steps<Tools> = {
  [Name in keyof Tools]: Tools[Name] extends ToolTypes<infer Args, infer Result>
    ? (args: Args) => Promise<Result>
    : never;
};

export type SagaCode<Tools, Input, Output> = (
  steps: Steps<Tools>,
  input: Input,
  task: { id: string; context: Context },
) => Promise<Output>;

export interface SagaOptions<Input, Given = unknown> {
  /** A zod schema, or any Standard Schema. Input that fails it is refused before anything is written. */
  input?: Schema<Input, Given>;
  /** The task rolls back after this long, not counting time spent waiting for a person. By default there is none. */
  deadline?: Duration;
}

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

/** What `saga.run` throws when the task did not commit. Uncaught, it fails the workflow. */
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
    async function run(input: Given, { context, name, deadline }: RunOptions = {}): Promise<Stored<Output>> {
      const start = orRefuse(() => ({ input: encode(input), context: encode(context), deadline }));
      const outcome = await insideWorkflow((scope) => hostSaga(code, options, start, scope, name));
      if (outcome.status === 'committed') return decode(outcome.output) as Stored<Output>;
      throw wasCancelled(outcome) ? new CancelledFailure(headline(outcome)) : new TaskFailed(outcome);
    }

    const workflow = async (start: Start) =>
      closeWorkflow(await hostSaga(code, options, readStart(start), sagaScope()));
    return Object.assign(workflow, { run });
  };
}

const sagaScopes = new WeakSet<CancellationScope>();

/** The scope of a saga's code. No cancel reaches it from outside, so none can leave a rejection of its own unhandled. */
function sagaScope(): CancellationScope {
  for (let outer: CancellationScope | undefined = CancellationScope.current(); outer; outer = outer.parent) {
    if (sagaScopes.has(outer)) throw new Error('A saga cannot run inside another, whose rollback would not undo it.');
  }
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

async function hostSaga<Tools, Input, Output>(
  code: SagaCode<Tools, Input, Output>,
  options: SagaOptions<Input>,
  start: Start,
  scope: CancellationScope,
  name = workflowInfo().workflowType,
): Promise<Ended> {
  const input = await checkedInput(name, start.input, options.input);
  return hostTask({
    request: { name, agent: false, context: start.context },
    deadline: start.deadline ?? options.deadline,
    run(task) {
      const { origin, context } = task.ledger.began;
      const about = { id: origin.workflowId, context: decode(context) as Context };
      return runTask(task, () => runSagaCode(task, (call) => scope.run(async () => code(stepsOf(call), input, about))));
    },
  });
}

async function checkedInput<Input>(name: string, encoded: Encoded, schema?: Schema<Input>): Promise<Input> {
  const input = orRefuse(() => decode(encoded));
  if (!schema) return input as Input;
  let checked;
  try {
    checked = await schema['~standard'].validate(input);
  } catch (error) {
    checked = { issues: [{ message: messageOf(error) }] };
  }
  if (checked.issues) throw refusal(`Invalid input for ${name}: ${describeIssues(checked.issues)}.`);
  return checked.value;
}

function orRefuse<T>(convert: () => T): T {
  try {
    return convert();
  } catch (error) {
    throw refusal(`The task's input or context cannot be stored: ${messageOf(error)}.`);
  }
}

const stepsOf = <Tools>(call: SagaCall) =>
  new Proxy({} as Steps<Tools>, {
    get: (_, name) => (typeof name === 'string' && name !== 'then' ? (args: unknown) => call(name, args) : undefined),
  });
