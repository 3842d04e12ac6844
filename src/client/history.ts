import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { refOf, type Origin } from '../core/keys.js';
import { isComplete, type Ledger } from '../core/ledger.js';
import type { Letter } from '../core/transcript.js';
import { isRecord } from '../core/values.js';
import { isEnvelope, type LateRollback, type ResultOf, type RollbackMark, type Start } from '../protocol/envelope.js';
import { Ledgers, type OnEntry } from '../protocol/fold.js';
import {
  ACTIVITY,
  ACTIVITY_PREFIX,
  FAILURE,
  MEMO,
  QUESTION_WORKFLOW,
  ROLLBACK_SIGNAL,
  ROLLBACK_WANTED_SIGNAL,
  ROLLBACK_WORKFLOW,
} from '../protocol/names.js';
import { pagesOf, type HistoryEvent } from './pages.js';
import { decodeFirst, messageIn } from './payloads.js';
import { Resets } from './resets.js';

const nanosOf = ({ eventTime }: HistoryEvent) =>
  BigInt(Number(eventTime?.seconds ?? 0)) * 1_000_000_000n + BigInt(eventTime?.nanos ?? 0);

/** Of Temporal's causes for a failed workflow task: an unhandled failure in the workflow's code, and nondeterminism. */
const CAUSES_IN_CODE = [14, 24];

/** A reset past one of these leaves the run mistaken about the world. */
const ACTS_ON_OTHERS: string[] = [ACTIVITY.write, ACTIVITY.lock, ACTIVITY.unlock];

type Activity = { activityId: string; isLocal: boolean };

/** What one run's history says of its tasks. It needs no worker. */
export class RunHistory {
  readonly ledgers: Ledgers;
  /** Empty for a workflow of the user's own. */
  start: Start = {};
  workflowType = '';
  /** It was started as a task, and not as a workflow of the user's own. */
  isMarked = false;
  readonly childTasks: string[] = [];
  /** How the workflow ended, in words. Absent while it runs. */
  closed?: 'completed' | 'failed' | 'was terminated' | 'hit a server timeout' | 'was cancelled';
  /** Why the task never began. */
  refusal?: string;
  /** Why the workflow's code cannot go on, while that lasts. */
  workflowError?: string;
  /** Set once the workflow has continued as new. */
  nextRunId?: string;
  previousRunId?: string;
  runId = '';
  firstRunId = '';
  taskQueue = '';
  /** In nanoseconds. */
  startedAt = 0n;
  closedAt?: number;
  /** The time of the event that is being read, or was read last. */
  time = 0;
  lastEventId = 0;
  /** Since when a workflow task has been waiting for a worker. */
  unclaimedSince?: number;
  /** Who asked for a cancel. */
  cancel?: { by: string; reason?: string };
  onCancel?: (cancel: { by: string; reason?: string }) => void;
  readonly rollbackMarks: RollbackMark[] = [];
  /** For a late rollback that a lock started: an operator has since asked for it. */
  rollbackWanted = false;
  readonly resets = new Resets();
  /** What the user said in each request of a conversation, by the task's ref. */
  readonly messages = new Map<string, Letter[]>();
  /** The ids of Backstitch's running activities, by the events that scheduled them. */
  private readonly running = new Map<number, string>();

  constructor(
    private readonly client: Client,
    readonly id: string,
    onEntry?: OnEntry,
  ) {
    this.ledgers = new Ledgers((entry, ledger) => {
      const ref = entry.type === 'heard' && ledger && refOf(ledger.began.origin);
      if (ref) this.messages.set(ref, [...(this.messages.get(ref) ?? []), entry.letter]);
      onEntry?.(entry, ledger);
    });
  }

  /** It was reset, and its ledgers may not be true until a worker has read the runs that were abandoned. */
  get isMisled(): boolean {
    const { abandonedRuns, verdict } = this.resets;
    const takenOver = this.ledgers.all.filter(isComplete).length;
    return abandonedRuns.length > 0 && (!verdict || takenOver < (verdict.takeOver?.length ?? 0));
  }

  /** For a late rollback: its task. */
  get rollbackOf(): Origin | undefined {
    return this.workflowType === ROLLBACK_WORKFLOW ? (this.start as Partial<LateRollback>).origin : undefined;
  }

  /** It was reset, and is not known to be going on with its own code. */
  get isRecovering(): boolean {
    return !this.closed && (this.isMisled || this.resets.verdict?.takeOver !== undefined);
  }

  /** A request of a conversation goes by the ids of its messages, and any other task by its number, alone or after its run. */
  namesOf({ began: { origin } }: Ledger): string[] {
    return this.start.conversation
      ? (this.messages.get(refOf(origin)) ?? []).map(({ id }) => id)
      : [`${origin.ordinal}`, `${origin.runId}/${origin.ordinal}`];
  }

  async read(events: HistoryEvent[]): Promise<void> {
    for (const event of events) {
      this.time = Number(nanosOf(event) / 1_000_000n);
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
      if (ACTS_ON_OTHERS.includes(scheduled.activityType.name))
        this.resets.onWrite(Number(event.eventId), nanosOf(event));
      await this.fold(scheduled.input?.payloads, { activityId, isLocal: false });
    }

    const completed = event.activityTaskCompletedEventAttributes;
    const activityId = completed && this.running.get(Number(completed.scheduledEventId));
    if (activityId) await this.fold(completed.result?.payloads, { activityId, isLocal: false });
    const ended = completed ?? event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;
    if (ended) this.resets.onActivityEnd(Number(ended.scheduledEventId));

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
      this.isMarked = started.memo?.fields?.[MEMO] !== undefined;
      this.runId = started.originalExecutionRunId ?? '';
      this.firstRunId = started.firstExecutionRunId ?? '';
      this.previousRunId = started.continuedExecutionRunId || undefined;
      this.taskQueue = started.taskQueue?.name ?? '';
      this.startedAt = nanosOf(event);
      const start = await this.decode(started.input?.payloads);
      if (isRecord(start)) this.start = start;
      this.ledgers.read(this.start.carried);
    }
    if (event.workflowTaskScheduledEventAttributes) this.unclaimedSince ??= this.time;
    if (event.workflowTaskStartedEventAttributes) delete this.unclaimedSince;
    const signal = event.workflowExecutionSignaledEventAttributes;
    if (signal?.signalName === ROLLBACK_WANTED_SIGNAL) this.rollbackWanted = true;
    const mark =
      signal?.signalName === ROLLBACK_SIGNAL && (await this.decode(signal.input?.payloads).catch(() => undefined));
    if (isRecord(mark)) this.rollbackMarks.push(mark as unknown as RollbackMark);
    const cancel = event.workflowExecutionCancelRequestedEventAttributes;
    if (cancel) {
      this.cancel = { by: cancel.identity ?? '', reason: cancel.cause || undefined };
      this.onCancel?.(this.cancel);
    }
    if (event.workflowTaskCompletedEventAttributes) delete this.workflowError;
    // The server also fails workflow tasks for its own passing reasons, with no failure of the code's.
    const { cause, failure: trouble, baseRunId, newRunId } = event.workflowTaskFailedEventAttributes ?? {};
    if (CAUSES_IN_CODE.includes(Number(cause)))
      this.workflowError = trouble
        ? await messageIn(this.client, trouble, this.context())
        : 'The workflow task failed.';
    const initiated = event.startChildWorkflowExecutionInitiatedEventAttributes;
    if (initiated?.memo?.fields?.[MEMO] && !initiated.workflowType?.name?.startsWith(ACTIVITY_PREFIX))
      this.childTasks.push(initiated.workflowId ?? '');
    const child = event.childWorkflowExecutionStartedEventAttributes;
    const { workflowId: childId, runId: childRun } = child?.workflowExecution ?? {};
    if (child?.workflowType?.name === QUESTION_WORKFLOW && childId && childRun)
      this.resets.questions.set(childId, childRun);
    this.resets.questions.delete(
      event.childWorkflowExecutionCompletedEventAttributes?.workflowExecution?.workflowId ?? '',
    );
    if (baseRunId && newRunId) {
      this.resets.onReset(baseRunId, this.time);
      this.runId = newRunId;
      delete this.workflowError;
    }

    const completed = event.workflowExecutionCompletedEventAttributes;
    const failure = event.workflowExecutionFailedEventAttributes?.failure;
    if (completed) {
      this.closed = 'completed';
      if (this.ledgers.all.some(({ phase }) => phase !== 'ended')) await this.fold(completed.result?.payloads);
    } else if (failure) {
      this.closed = 'failed';
      const { type, details } = failure.applicationFailureInfo ?? {};
      if (type === FAILURE.refused) this.refusal = String(await this.decode(details?.payloads));
      else if (type === FAILURE.rolled_back || type === FAILURE.partial) await this.fold(details?.payloads);
    } else if (event.workflowExecutionTerminatedEventAttributes) this.closed = 'was terminated';
    else if (event.workflowExecutionTimedOutEventAttributes) this.closed = 'hit a server timeout';
    else if (event.workflowExecutionCanceledEventAttributes) this.closed = 'was cancelled';
    this.nextRunId = event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? undefined;
    if (this.closed) this.closedAt ??= this.time;
  }

  private async fold(...payload: Parameters<RunHistory['decode']>): Promise<void> {
    const decoded = await this.decode(...payload);
    this.ledgers.read(decoded);
    const { verdict } = (isEnvelope(decoded) ? decoded : {}) as Partial<ResultOf<'checkReset'>>;
    if (!verdict) return;
    this.resets.verdict = verdict;
    if (verdict.takeOver) this.ledgers.clear();
    for (const ledger of this.ledgers.all) if (!ledger.outcome) ledger.version += verdict.lead;
  }

  private decode(payloads: Payload[] | null | undefined, activity?: Activity) {
    return decodeFirst(this.client, payloads, this.context(activity));
  }

  private context(activity?: Activity) {
    const workflow = { namespace: this.client.options.namespace, workflowId: this.id };
    return activity
      ? ({ type: 'activity', ...workflow, ...activity } as const)
      : ({ type: 'workflow', ...workflow } as const);
  }
}

/** By default the latest run. */
export async function readRun(client: Client, id: string, runId?: string): Promise<RunHistory> {
  const history = new RunHistory(client, id);
  for await (const events of pagesOf(client, id, { runId })) await history.read(events);
  return history;
}
