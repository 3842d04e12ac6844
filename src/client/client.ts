import { randomUUID } from 'node:crypto';
import { Client, Connection, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import pLimit from 'p-limit';
import type { Duration } from '../core/duration.js';
import type { Catalogue, CatalogueOf, WithContext } from '../core/types.js';
import { DRY_RUN_PREFIX, STARTED_AS_DRY_RUN, STARTED_AS_TASK } from '../protocol/names.js';
import { connect, taskQueueOf, type ConnectionOptions } from '../protocol/connection.js';
import { TaskHandle } from './handle.js';
import { RunHistory } from './history.js';
import { firstEventOf, RECEIVE_LIMIT } from './pages.js';
import { stuckIn, tasksIn, type ListedTask, type ListFilter, type Stuck, type TaskFilter } from './list.js';
import { pollEnder } from './long-poll.js';
import { planOf, type Plan } from './plan.js';
import { send, type SendOptions, type SendResult } from './send.js';
import { registerAttributes } from './setup.js';
import { refuseIfDifferent, startOf, WHERE_TO_LOOK } from './start.js';
import type { StatusOptions } from './status.js';
import { activeTrace } from './trace.js';
import { resultOf, type Result } from './waiting.js';

export type PlanOptions<Input = unknown> = WithContext &
  (undefined extends Input ? { input?: Input } : { input: Input }) & {
    /** In place of the agent's or the saga's own. */
    deadline?: Duration;
  };

export type StartOptions<Input = unknown> = PlanOptions<Input> & {
  /** Starting the same id again joins the task, or gives its outcome. */
  id: string;
};

export interface ClientOptions extends ConnectionOptions {
  /** The same as the workers'. */
  dataConverter?: DataConverter;
  /** Your own, with its connection, namespace, data converter and interceptors. Of the above, only `taskQueue` goes with it. */
  client?: Client;
  /** For a `client` on the `NativeConnection` of a worker with no versioning, which then gets new tasks without a poll. */
  eagerStart?: boolean;
}

/** The server pages history by count, so one page can be a whole history. */
const MAX_PAGE_BYTES = 128 * 1024 * 1024;

/** Thousands at once would wait in the server until their requests timed out. */
const STARTS_IN_FLIGHT = 100;

export class TaskClient<Tasks extends Catalogue = Catalogue> {
  private readonly limitStarts = pLimit(STARTS_IN_FLIGHT);

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly link: { eagerStart?: boolean; close?: () => Promise<void> },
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

  /** A dry run: reads are real, and nothing is written or sent. It gives what the task would do. */
  async plan<Name extends keyof Tasks & string>(
    name: Name,
    options: PlanOptions<Tasks[Name]['input']> & StatusOptions,
  ): Promise<Plan<Tasks[Name]['output']>> {
    const workflowId = DRY_RUN_PREFIX + randomUUID();
    const args = [{ ...startOf({ ...options, id: `a dry run of ${name}` }), trace: activeTrace() }];
    const start = { workflowId, taskQueue: this.taskQueue, args, memo: STARTED_AS_DRY_RUN };
    await this.limitStarts(() => this.client.workflow.start(name, start));
    return planOf(this.client, workflowId, { redacted: options.redacted });
  }

  /** Starts or continues a conversation with an agent, and waits for the reply to this message. */
  send<Name extends keyof Tasks & string>(
    name: Name,
    options: SendOptions,
  ): Promise<SendResult<Tasks[Name]['output']>> {
    return send(this.client, { taskQueue: this.taskQueue, limit: this.limitStarts }, name, options);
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
    return stuckIn(this.client, this.taskQueue, filter);
  }

  /** Registers the search attributes by which tasks are filtered, and returns those that were missing. */
  setUp(): Promise<string[]> {
    return registerAttributes(this.client);
  }

  get namespace(): string {
    return this.client.options.namespace;
  }

  /** It leaves a client of your own open. */
  async close(): Promise<void> {
    await this.link.close?.();
  }

  /** Returns false if the task was there already. */
  private async begin(name: string, options: Parameters<typeof startOf>[0] & { id: string }): Promise<boolean> {
    const start = { ...startOf(options), trace: activeTrace() };
    try {
      await this.limitStarts(() =>
        this.client.workflow.start(name, {
          workflowId: options.id,
          taskQueue: this.taskQueue,
          args: [start],
          memo: STARTED_AS_TASK,
          staticDetails: WHERE_TO_LOOK,
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          requestEagerStart: this.link.eagerStart,
        }),
      );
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
  options: ClientOptions = {},
): Promise<TaskClient<CatalogueOf<Module>>> {
  const { client, dataConverter, eagerStart } = options;
  if (client) {
    const [stray] =
      Object.entries(options).find(
        ([name, value]) => value !== undefined && !['client', 'taskQueue', 'eagerStart'].includes(name),
      ) ?? [];
    if (stray)
      throw new TypeError(`\`${stray}\` does not go with \`client\`. Set it on that client or its connection.`);
    return new TaskClient(client, taskQueueOf(options), { eagerStart });
  }
  if (eagerStart)
    throw new TypeError("`eagerStart` needs a `client` on a worker's connection. Or use `worker.createClient()`.");
  const { connection, namespace, taskQueue } = await connect(options, (settings) =>
    Connection.connect({ ...settings, channelArgs: { [RECEIVE_LIMIT]: MAX_PAGE_BYTES } }),
  );
  const own = new Client({ connection, namespace, dataConverter });
  const endPolls = pollEnder(own);
  return new TaskClient(own, taskQueue, { close: () => (endPolls(), connection.close()) });
}
