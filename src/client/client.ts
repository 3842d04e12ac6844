import { Client, Connection, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Duration } from '../core/duration.js';
import type { TaskTypes, WithContext } from '../core/types.js';
import { connect, type ConnectionOptions } from '../protocol/connection.js';
import { TaskHandle } from './handle.js';
import { RunHistory } from './history.js';
import { firstEventOf } from './pages.js';
import { stuckIn, tasksIn, type ListedTask, type ListFilter, type Stuck, type TaskFilter } from './list.js';
import { send, type SendOptions, type SendResult } from './send.js';
import { registerAttributes } from './setup.js';
import { refuseIfDifferent, startOf, WHERE_TO_LOOK } from './start.js';
import { activeTrace } from './trace.js';
import { resultOf, type Result } from './waiting.js';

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
  ): Promise<Result<Tasks[Name]['output']>> {
    return resultOf(this.client, options.id, { justStarted: await this.begin(name, options) });
  }

  /** Starts a task, or joins the one that has this id. It returns once Temporal has it, with or without a worker. */
  async start<Name extends keyof Tasks & string>(
    name: Name,
    options: StartOptions<Tasks[Name]['input']>,
  ): Promise<TaskHandle<Tasks[Name]['output']>> {
    await this.begin(name, options);
    return new TaskHandle(this.client, options.id);
  }

  /** Starts or continues a conversation with an agent, and waits for the reply to this message. */
  send<Name extends keyof Tasks & string>(
    name: Name,
    options: SendOptions,
  ): Promise<SendResult<Tasks[Name]['output']>> {
    return send(this.client, this.taskQueue, name, options);
  }

  get<Name extends keyof Tasks & string = keyof Tasks & string>(id: string): TaskHandle<Tasks[Name]['output']> {
    return new TaskHandle(this.client, id);
  }

  /** Open tasks first, and then the latest to end. Temporal's list can be a moment behind. */
  list(filter?: TaskFilter): AsyncGenerator<ListedTask> {
    return tasksIn(this.client, this.taskQueue, filter);
  }

  /** The escalations and approvals that are open in the namespace, newest first. */
  stuck(filter?: ListFilter & { tool?: string }): AsyncGenerator<Stuck> {
    return stuckIn(this.client, filter);
  }

  /** Registers the search attributes by which tasks are filtered, and returns those that were missing. */
  setUp(): Promise<string[]> {
    return registerAttributes(this.client);
  }

  get namespace(): string {
    return this.client.options.namespace;
  }

  close(): Promise<void> {
    return this.client.connection.close();
  }

  /** Returns false if the task was there already. */
  private async begin(name: string, options: Parameters<typeof startOf>[0] & { id: string }): Promise<boolean> {
    const start = { ...startOf(options), trace: activeTrace() };
    try {
      await this.client.workflow.start(name, {
        workflowId: options.id,
        taskQueue: this.taskQueue,
        args: [start],
        staticDetails: WHERE_TO_LOOK,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      });
      return true;
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      const history = new RunHistory(this.client, options.id);
      await history.read([(await firstEventOf(this.client, options.id)) ?? {}]);
      refuseIfDifferent(history, name, start);
      return false;
    }
  }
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
