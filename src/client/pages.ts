import { isGrpcServiceError, WorkflowNotFoundError, type Client, type Connection } from '@temporalio/client';
import { ValueError } from '@temporalio/common';
import { TaskNotFound } from './errors.js';
import { longPoll } from './long-poll.js';
import { undecodable } from './payloads.js';

type Page = Awaited<ReturnType<Client['workflowService']['getWorkflowExecutionHistory']>>;
export type HistoryEvent = NonNullable<NonNullable<Page['history']>['events']>[number];

const GRPC_NOT_FOUND = 5;

export const isNotFound = (error: unknown): boolean =>
  isGrpcServiceError(error) && Number(error.code) === GRPC_NOT_FOUND;

export function unlessEnded(error: unknown): undefined {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}

export const notFound = (client: Client, id: string, cause: unknown) =>
  new TaskNotFound(
    `There is no task "${id}" in namespace "${client.options.namespace}". It was never started there, or its retention has ended.`,
    { cause },
  );

export const describe = (client: Client, id: string, runId?: string) =>
  client.workflow
    .getHandle(id, runId)
    .describe()
    .catch((error: unknown) => {
      if (error instanceof ValueError) throw undecodable(id, error);
      throw error instanceof WorkflowNotFoundError ? notFound(client, id, error) : error;
    });

export const RECEIVE_LIMIT = 'grpc.max_receive_message_length';

/** With room to grow under gRPC's default limit of 4 MB. */
const SMALL_HISTORY_BYTES = 1024 * 1024;

/**
 * How many of a run's events can be read in pages of the usual size. On a connection with the default limit, the rest
 * have to come a transaction at a time.
 */
async function eventsInUsualPages(client: Client, id: string, runId?: string): Promise<number> {
  const { channelArgs } = (client.connection as Partial<Connection>).options ?? {};
  if (!channelArgs || channelArgs[RECEIVE_LIMIT] !== undefined) return Infinity;
  const { historyLength, historySize = 0 } = await describe(client, id, runId);
  return historySize < SMALL_HISTORY_BYTES ? historyLength : 0;
}

interface PageOptions {
  /** By default the latest run. */
  runId?: string;
  /** Go on until the run closes. */
  follow?: boolean;
  signal?: AbortSignal;
  pageSize?: number;
}

export async function* pagesOf(
  client: Client,
  workflowId: string,
  { runId, follow = false, signal, pageSize }: PageOptions = {},
): AsyncGenerator<HistoryEvent[]> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId } };
  let usual = pageSize ? Infinity : await eventsInUsualPages(client, workflowId, runId);
  let nextPageToken: Uint8Array | undefined;
  do {
    const fetchPage = () =>
      client.workflowService.getWorkflowExecutionHistory({
        ...request,
        maximumPageSize: usual > 0 ? pageSize : 1,
        nextPageToken,
        waitNewEvent: follow,
      });
    let page: Page;
    try {
      signal?.throwIfAborted();
      page = await (follow ? longPoll(client, fetchPage, signal) : fetchPage());
    } catch (error) {
      signal?.throwIfAborted();
      throw isNotFound(error) ? notFound(client, workflowId, error) : error;
    }
    const events = page.history?.events ?? [];
    usual -= events.length;
    yield events;
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}

export async function firstEventOf(client: Client, id: string, runId?: string): Promise<HistoryEvent | undefined> {
  const page = await pagesOf(client, id, { runId, pageSize: 1 }).next();
  return page.done ? undefined : page.value[0];
}
