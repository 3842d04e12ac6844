import { Client, Connection, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { millisecondsOf, NOT_A_DURATION, type Duration } from '../core/duration.js';
import { LIMITS } from '../core/limits.js';
import type { Outcome } from '../core/outcome.js';
import { canonical } from '../core/readable.js';
import { messageOf } from '../core/text.js';
import type { TaskTypes, WithContext } from '../core/types.js';
import { encode, isRecord, type Encoded } from '../core/values.js';
import { connect, type ConnectionOptions } from '../protocol/connection.js';
import type { Start } from '../protocol/envelope.js';
import { TaskConflict, TaskRefused } from './errors.js';
import { TaskHandle } from './handle.js';
import { decodeFirst, pagesOf } from './history.js';

/** An agent goes by its `name`, and a saga by the name under which it is exported. */
type NameOf<Definition, Key> = '~task' extends keyof Definition
  ? Definition extends { tools: object; name: infer Name extends string }
    ? Name
    : Key & string
  : never;

/** The agents and sagas among a module's exports, by name. */
export type TasksOf<Module> = {
  [Key in keyof Module as NameOf<Module[Key], Key>]: Module[Key] extends TaskTypes<infer Input, infer Output>
    ? { input: Input; output: Output }
    : never;
};

type Catalogue = Record<string, { input: unknown; output: unknown }>;

export type StartOptions<Input = unknown> = WithContext &
  (undefined extends Input ? { input?: Input } : { input: Input }) & {
    /** Starting the same id again joins the task, or gives its outcome. */
    id: string;
    /** In place of the agent's or the saga's own. */
    deadline?: Duration;
  };

const MAX_ID_BYTES = 255;

/** The server pages history by count, so one page can be a whole history. gRPC's own limit is 4 MB. */
const MAX_PAGE_BYTES = 128 * 1024 * 1024;

export class TaskClient<Tasks extends Catalogue = Catalogue> {
  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
  ) {}

  /** Starts a task, or joins the one that has this id, and waits for its outcome. */
  async run<Name extends keyof Tasks & string>(
    name: Name,
    options: StartOptions<Tasks[Name]['input']>,
  ): Promise<Outcome<Tasks[Name]['output']>> {
    return (await this.start(name, options)).result();
  }

  /** Starts a task, or joins the one that has this id. It returns once Temporal has it, with or without a worker. */
  async start<Name extends keyof Tasks & string>(
    name: Name,
    options: StartOptions<Tasks[Name]['input']>,
  ): Promise<TaskHandle<Tasks[Name]['output']>> {
    const start = startOf(options);
    try {
      await this.client.workflow.start(name, {
        workflowId: options.id,
        taskQueue: this.taskQueue,
        args: [start],
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      await this.refuseIfDifferent(options.id, name, start);
    }
    return new TaskHandle(this.client, options.id);
  }

  get<Name extends keyof Tasks & string = keyof Tasks & string>(id: string): TaskHandle<Tasks[Name]['output']> {
    return new TaskHandle(this.client, id);
  }

  close(): Promise<void> {
    return this.client.connection.close();
  }

  private async refuseIfDifferent(id: string, name: string, start: Start): Promise<void> {
    const page = await pagesOf(this.client, id, { pageSize: 1 }).next();
    const started = page.done ? undefined : page.value[0]?.workflowExecutionStartedEventAttributes;
    const context = { type: 'workflow', namespace: this.client.options.namespace, workflowId: id } as const;
    const payload = await decodeFirst(this.client, started?.input?.payloads, context);
    const first: Start = isRecord(payload) ? payload : {};

    const difference =
      (started?.workflowType?.name !== name && `as ${started?.workflowType?.name}`) ||
      (canonical(first.input) !== canonical(start.input) && 'with other input') ||
      (canonical(first.context ?? {}) !== canonical(start.context ?? {}) && 'with another context');
    if (difference) throw new TaskConflict(`Task "${id}" was already started ${difference}. Use a new id.`);
  }
}

function startOf({
  id,
  input,
  context,
  deadline,
}: {
  id: unknown;
  input?: unknown;
  context?: unknown;
  deadline?: Duration;
}): Start {
  if (typeof id !== 'string' || !id.trim() || Buffer.byteLength(id) > MAX_ID_BYTES) {
    throw new TaskRefused(`A task needs an id: a string of 1 to ${MAX_ID_BYTES} bytes.`);
  }
  const refuse = (why: string) => new TaskRefused(`Task "${id}" was not started: ${why}.`);
  if (deadline !== undefined && millisecondsOf(deadline) === undefined)
    throw refuse(`for its deadline, ${NOT_A_DURATION}`);
  const stored = (what: string, value: unknown, maxBytes: number): Encoded => {
    try {
      return encode(value, { maxBytes });
    } catch (error) {
      throw refuse(`its ${what} cannot be stored, as ${messageOf(error)}`);
    }
  };
  return {
    input: stored('input', input, LIMITS.valueBytes),
    context: stored('context', context, LIMITS.contextBytes),
    deadline,
  };
}

/**
 * Connects to Temporal. For typed names, inputs and outputs, give it the type of the module that exports your agents
 * and sagas: `createClient<typeof import('./app.js')>()`.
 */
export async function createClient<Module = never>(
  options: ConnectionOptions = {},
): Promise<
  TaskClient<
    [Module] extends [never] ? Catalogue : TasksOf<Module> extends infer Tasks extends Catalogue ? Tasks : never
  >
> {
  const { connection, namespace, taskQueue } = await connect(options, (settings) =>
    Connection.connect({ ...settings, channelArgs: { 'grpc.max_receive_message_length': MAX_PAGE_BYTES } }),
  );
  return new TaskClient(new Client({ connection, namespace }), taskQueue);
}
