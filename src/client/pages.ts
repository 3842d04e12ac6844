import { addAbortListener, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcServiceError, WorkflowNotFoundError, type Client, type Connection } from '@temporalio/client';
import { ValueError } from '@temporalio/common';
import { TaskNotFound } from './errors.js';
import { undecodable } from './payloads.js';

type Page = Awaited<ReturnType<Client['workflowService']['getWorkflowExecutionHistory']>>;
export type HistoryEvent = NonNullable<NonNullable<Page['history']>['events']>[number];

const GRPC = { notFound: 5, exhausted: 8, unavailable: 14 };

export const isNotFound = (error: unknown): boolean =>
  isGrpcServiceError(error) && Number(error.code) === GRPC.notFound;

/** A server takes only so many long polls at once, 1,200 by default. One that is turned away waits its turn. */
export async function inTurn<T>(poll: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (let lastCode; ; await sleep(1000 + Math.random() * 2000, undefined, { signal })) {
    try {
      return await poll();
    } catch (error) {
      const { code, details = '' } = [error, (error as Error).cause].find(isGrpcServiceError) ?? {};
      const isBusy = Number(code) === GRPC.exhausted && !details.includes('larger than max');
      // The server ends each connection after some minutes, and refusals may have used up the SDK's own retries.
      const mayPass = Number(code) === GRPC.unavailable && lastCode !== code;
      if (!isBusy && !mayPass) throw error;
      lastCode = code;
    }
  }
}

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

async function abortable(client: Client, signal: AbortSignal, fetchPage: () => Promise<Page>): Promise<Page> {
  // A signal of its own for each request, since the SDK never removes its listener.
  const own = new AbortController();
  const listener = addAbortListener(signal, () => own.abort());
  // A worker's connection takes no notice of a signal.
  const aborted = once(own.signal, 'abort').then(() => Promise.reject(signal.reason as Error));
  try {
    return await Promise.race([client.withAbortSignal(own.signal, fetchPage), aborted]);
  } finally {
    listener[Symbol.dispose]();
  }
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
      const ask = () => (signal ? abortable(client, signal, fetchPage) : fetchPage());
      page = await (follow ? inTurn(ask, signal) : ask());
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
