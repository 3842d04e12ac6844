import { isGrpcServiceError, WorkflowNotFoundError, type Client } from '@temporalio/client';
import { TaskNotFound } from './errors.js';

type Page = Awaited<ReturnType<Client['workflowService']['getWorkflowExecutionHistory']>>;
export type HistoryEvent = NonNullable<NonNullable<Page['history']>['events']>[number];

const GRPC_NOT_FOUND = 5;

export const isNotFound = (error: unknown): boolean =>
  isGrpcServiceError(error) && Number(error.code) === GRPC_NOT_FOUND;

export const notFound = (client: Client, id: string, cause: unknown) =>
  new TaskNotFound(
    `There is no task "${id}" in namespace "${client.options.namespace}". It was never started there, or its retention has ended.`,
    { cause },
  );

export const describe = (client: Client, id: string) =>
  client.workflow
    .getHandle(id)
    .describe()
    .catch((error: unknown) => {
      throw error instanceof WorkflowNotFoundError ? notFound(client, id, error) : error;
    });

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
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize: pageSize };
  let nextPageToken: Uint8Array | undefined;
  do {
    const fetchPage = () =>
      client.workflowService.getWorkflowExecutionHistory({ ...request, nextPageToken, waitNewEvent: follow });
    let page: Page;
    try {
      signal?.throwIfAborted();
      // A signal of its own for each request, since the SDK never removes its listener.
      page = await (signal ? client.withAbortSignal(AbortSignal.any([signal]), fetchPage) : fetchPage());
    } catch (error) {
      signal?.throwIfAborted();
      throw isNotFound(error) ? notFound(client, workflowId, error) : error;
    }
    yield page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}

export async function firstEventOf(client: Client, id: string, runId?: string): Promise<HistoryEvent | undefined> {
  const page = await pagesOf(client, id, { runId, pageSize: 1 }).next();
  return page.done ? undefined : page.value[0];
}
