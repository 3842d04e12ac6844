import { Readable } from 'node:stream';
import type { Client } from '@temporalio/client';
import { refOf } from '../core/keys.js';
import type { Ledger } from '../core/ledger.js';
import { mostPressing } from '../core/task-state.js';
import { TaskNotFound } from './errors.js';
import type { RunHistory } from './history.js';
import { locksOf } from './locks.js';
import { latestRecord, latestRecords, runsOf, stillOfConcern, type TaskRecord } from './records.js';
import { noWorkerFor, requestOf, statusOf, type StatusOptions, type TaskStatus } from './status.js';

const READS_AT_ONCE = 8;

/** The tasks of a run. Until a worker has dealt with a reset, those that matter are in the runs that it abandoned. */
async function recordsOf(client: Client, history: RunHistory): Promise<TaskRecord[]> {
  if (!history.isMisled) return history.ledgers.all.map((ledger) => ({ ledger, history }));
  return stillOfConcern(await runsOf(client, history));
}

export async function statusesOf(client: Client, history: RunHistory, options: StatusOptions): Promise<TaskStatus[]> {
  return Readable.from(await recordsOf(client, history))
    .map((record: TaskRecord) => standingOf(client, history, record, options), { concurrency: READS_AT_ONCE })
    .toArray() as Promise<TaskStatus[]>;
}

export async function currentStatus<Output>(
  client: Client,
  history: RunHistory,
  options: StatusOptions = {},
): Promise<TaskStatus<Output>> {
  const records = await recordsOf(client, history);
  const pressing = mostPressing(records.map(({ ledger }) => ledger));
  const record = records.find(({ ledger }) => ledger === pressing);
  if (record) return standingOf(client, history, record, options);
  const { id, closed, isMarked, refusal, childTasks } = history;
  if (!closed || isMarked || refusal) return statusOf(history, undefined, options);
  const children = childTasks.length > 0 ? ` Its child tasks: ${childTasks.slice(0, 10).join(', ')}.` : '';
  throw new TaskNotFound(`Workflow "${id}" ${closed} with no task in its last run.${children}`);
}

/** Where a task stands now, which a late rollback may have taken out of its own workflow's history. */
async function standingOf<Output>(
  client: Client,
  current: RunHistory,
  own: TaskRecord,
  options: StatusOptions,
): Promise<TaskStatus<Output>> {
  const { ledger } = own;
  const { origin } = ledger.began;
  const mayBeUndoneLater = ledger.outcome ? ledger.outcome.status !== 'rolled_back' : own.history.closed !== undefined;
  const {
    record = own,
    rollbacks = [],
    forgotten,
  } = mayBeUndoneLater ? await latestRecord(client, origin, [own.history], own) : {};
  const status = {
    ...statusOf<Output>(record.history, record.ledger, options),
    id: current.id,
    request: requestOf(own.history, ledger),
    locks: await locksOf(client, record.ledger, options),
  };
  if (record.history !== own.history) status.decisions.unshift(...statusOf(own.history, ledger, options).decisions);
  if (forgotten) return { ...status, state: 'interrupted', steps: [], outcome: undefined, error: forgotten };

  // It has been asked for, and no worker has read the ledger yet.
  const starting = rollbacks.find((run) => !run.closed && run.id !== current.id && !hasLedger(run, ledger));
  // A run that was reset waits for a rollback that is under way.
  const waitsForWorker =
    current.isMisled && !current.closed && (record.history.id === current.id || record.history.closed);
  const holder = starting ?? (waitsForWorker ? current : undefined);
  if (!holder) return status;
  const state = starting ? 'rolling_back' : 'running';
  return {
    ...status,
    workflowId: holder.id,
    state,
    questions: [],
    outcome: undefined,
    error: holder.workflowError,
    noWorker: noWorkerFor(holder),
  };
}

const hasLedger = (run: RunHistory, { began }: Ledger) =>
  !run.isMisled && latestRecords([run]).has(refOf(began.origin));
