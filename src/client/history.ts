import { isGrpcServiceError, WorkflowNotFoundError, type Client } from '@temporalio/client';
import type { Payload, SerializationContext } from '@temporalio/common';
import { isRecord } from '../core/values.js';
import type { Start } from '../protocol/envelope.js';
import { Ledgers, type OnEntry } from '../protocol/fold.js';
import { ACTIVITY_PREFIX, FAILURE } from '../protocol/names.js';
import { TaskNotFound } from './errors.js';

type Page = Awaited<ReturnType<Client['workflowService']['getWorkflowExecutionHistory']>>;
export type HistoryEvent = NonNullable<NonNullable<Page['history']>['events']>[number];

const GRPC_NOT_FOUND = 5;

/** Of Temporal's causes for a failed workflow task: an unhandled failure in the workflow's code, and nondeterminism. */
const CAUSES_IN_CODE = [14, 24];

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
      throw isGrpcServiceError(error) && Number(error.code) === GRPC_NOT_FOUND
        ? notFound(client, workflowId, error)
        : error;
    }
    yield page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}

export async function firstEventOf(client: Client, id: string, runId?: string): Promise<HistoryEvent | undefined> {
  const page = await pagesOf(client, id, { runId, pageSize: 1 }).next();
  return page.done ? undefined : page.value[0];
}

async function decodeFirst(
  client: Client,
  payloads: Payload[] | null | undefined,
  context: SerializationContext,
): Promise<unknown> {
  const { payloadCodecs, payloadConverter } = client.options.loadedDataConverter;
  let decoded = payloads?.slice(0, 1) ?? [];
  for (const codec of payloadCodecs.toReversed()) decoded = await codec.decode(decoded, context);
  return decoded[0] && payloadConverter.fromPayload(decoded[0], context);
}

/** What one run's history says of its tasks. It needs no worker. */
export class RunHistory {
  readonly ledgers: Ledgers;
  /** Empty for a workflow of the user's own. */
  start: Start = {};
  workflowType = '';
  /** How the workflow ended, in words. Absent while it runs. */
  closed?: string;
  /** Why the task never began. */
  refusal?: string;
  /** Why the workflow's code cannot go on, while that lasts. */
  workflowError?: string;
  /** Set once the workflow has continued as new. */
  nextRunId?: string;
  lastEventId = 0;
  /** The ids of Backstitch's running activities, by the events that scheduled them. */
  private readonly running = new Map<number, string>();

  constructor(
    private readonly client: Client,
    readonly id: string,
    onEntry?: OnEntry,
  ) {
    this.ledgers = new Ledgers(onEntry);
  }

  async read(events: HistoryEvent[]): Promise<void> {
    for (const event of events) {
      await this.readActivity(event);
      await this.readWorkflow(event);
      this.lastEventId = Math.max(this.lastEventId, Number(event.eventId));
    }
  }

  private async readActivity(event: HistoryEvent): Promise<void> {
    const scheduled = event.activityTaskScheduledEventAttributes;
    if (scheduled?.activityType?.name?.startsWith(ACTIVITY_PREFIX)) {
      const activityId = scheduled.activityId ?? '';
      this.running.set(Number(event.eventId), activityId);
      await this.fold(scheduled.input?.payloads, { activityId, isLocal: false });
    }

    const completed = event.activityTaskCompletedEventAttributes;
    const activityId = completed && this.running.get(Number(completed.scheduledEventId));
    if (activityId) await this.fold(completed.result?.payloads, { activityId, isLocal: false });

    const marker = event.markerRecordedEventAttributes;
    if (marker?.markerName === 'core_local_activity') {
      const header: unknown = JSON.parse(Buffer.from(marker.details?.data?.payloads?.[0]?.data ?? []).toString());
      if (!isRecord(header) || !String(header.activity_type).startsWith(ACTIVITY_PREFIX)) return;
      await this.fold(marker.details?.result?.payloads, { activityId: String(header.activity_id), isLocal: true });
    }
  }

  private async readWorkflow(event: HistoryEvent): Promise<void> {
    const started = event.workflowExecutionStartedEventAttributes;
    if (started) {
      this.workflowType = started.workflowType?.name ?? '';
      const start = await this.decode(started.input?.payloads);
      if (isRecord(start)) this.start = start;
      this.ledgers.read(this.start.carried);
    }
    if (event.workflowTaskCompletedEventAttributes) delete this.workflowError;
    // The server also fails workflow tasks for its own passing reasons, with no failure of the code's.
    const { cause, failure: trouble } = event.workflowTaskFailedEventAttributes ?? {};
    if (CAUSES_IN_CODE.includes(Number(cause))) this.workflowError = trouble?.message ?? 'The workflow task failed.';

    const completed = event.workflowExecutionCompletedEventAttributes;
    const failure = event.workflowExecutionFailedEventAttributes?.failure;
    if (completed) {
      this.closed = 'completed';
      if (this.ledgers.all.some(({ phase }) => phase !== 'ended')) await this.fold(completed.result?.payloads);
    } else if (failure) {
      this.closed = 'failed';
      const { type, details } = failure.applicationFailureInfo ?? {};
      if (type === FAILURE.refused) this.refusal = failure.message ?? '';
      else if (type === FAILURE.rolled_back || type === FAILURE.partial) await this.fold(details?.payloads);
    } else if (event.workflowExecutionTerminatedEventAttributes) this.closed = 'was terminated';
    else if (event.workflowExecutionTimedOutEventAttributes) this.closed = 'hit a server timeout';
    else if (event.workflowExecutionCanceledEventAttributes) this.closed = 'was cancelled';
    this.nextRunId = event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? undefined;
  }

  private async fold(...payload: Parameters<RunHistory['decode']>): Promise<void> {
    this.ledgers.read(await this.decode(...payload));
  }

  private decode(payloads: Payload[] | null | undefined, activity?: { activityId: string; isLocal: boolean }) {
    const workflow = { namespace: this.client.options.namespace, workflowId: this.id };
    const context: SerializationContext = activity
      ? { type: 'activity', ...workflow, ...activity }
      : { type: 'workflow', ...workflow };
    return decodeFirst(this.client, payloads, context);
  }
}
