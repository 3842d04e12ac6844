import { millisecondsOf, NOT_A_DURATION, type Duration } from './duration.js';
import type { SagaCall } from './saga.js';
import { isOver } from './scope.js';
import { describeIssues, type Schema } from './schema.js';
import type { Task } from './task.js';
import { messageOf } from './text.js';
import type { Context, ToolTypes } from './types.js';
import { decode, type Encoded } from './values.js';

/** The worker's tools as saga code calls them. */
export type Steps<Tools> = {
  [Name in keyof Tools]: Tools[Name] extends ToolTypes<infer Args, infer Result>
    ? (args: Args) => Promise<Result>
    : never;
};

export interface SagaTask {
  id: string;
  context: Context;
  /** A durable wait. Unlike Temporal's own `sleep`, it also works in the test kit. */
  sleep: (duration: Duration) => Promise<void>;
}

export type SagaCode<Tools, Input, Output> = (steps: Steps<Tools>, input: Input, task: SagaTask) => Promise<Output>;

export interface SagaOptions<Input, Given = unknown> {
  /** A zod schema, or any Standard Schema. Input that fails it is refused before anything is written. */
  input?: Schema<Input, Given>;
  /** The task rolls back after this long, not counting time spent waiting for a person. By default there is none. */
  deadline?: Duration;
}

/** A saga apart from whatever runs it: Temporal, or the test kit. */
export interface SagaDefinition extends SagaOptions<unknown> {
  code: SagaCode<unknown, never, unknown>;
}

/** The property under which a saga carries its definition. */
export const SAGA = Symbol.for('backstitch.saga');

/** The input that the saga's code gets, or why the task is refused. */
export async function checkInput(
  { input: schema }: SagaDefinition,
  name: string,
  encoded: Encoded,
): Promise<{ input: unknown } | { refusal: string }> {
  const refuse = (why: string) => ({ refusal: `Invalid input for ${name}: ${why}.` });
  try {
    const input = decode(encoded);
    const checked = await schema?.['~standard'].validate(input);
    return checked?.issues ? refuse(describeIssues(checked.issues)) : { input: checked ? checked.value : input };
  } catch (error) {
    return refuse(messageOf(error));
  }
}

export async function callSaga({ code }: SagaDefinition, task: Task, call: SagaCall, input: unknown): Promise<unknown> {
  const { ledger, ports, scope } = task;
  const steps = new Proxy(
    {},
    {
      get: (_, name) => (typeof name === 'string' && name !== 'then' ? (args: unknown) => call(name, args) : undefined),
    },
  );
  async function sleep(duration: Duration) {
    const milliseconds = millisecondsOf(duration);
    if (milliseconds === undefined) throw new RangeError(`Invalid time to sleep: ${NOT_A_DURATION}.`);
    if (ledger.began.dryRun) return;
    ports.budget.countTimer();
    task.stopIfOutOfRoom();
    // Left waiting if the task stops: a rejection that nobody awaits would wedge the workflow.
    if (await ports.wait(() => isOver(scope), milliseconds)) await new Promise(() => undefined);
  }
  const { origin, context } = ledger.began;
  return code(steps, input as never, { id: origin.workflowId, context: decode(context) as Context, sleep });
}
