import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { refOf, type Origin } from '../core/keys.js';
import { isComplete, type Ledger } from '../core/ledger.js';
import { ROLLBACK_WORKFLOW } from '../protocol/names.js';
import { TaskNotFound } from './errors.js';
import { readRun, type RunHistory } from './history.js';
import { rowsWhere } from './rows.js';

/** One copy of a task's ledger. A task has several once it has continued as new, been reset or been rolled back late. */
export interface TaskRecord {
  ledger: Ledger;
  history: RunHistory;
}

export const ifKept = (run: Promise<RunHistory>) =>
  run.catch((error: unknown) => (error instanceof TaskNotFound ? undefined : Promise.reject(error as Error)));

export const quoted = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;

/**
 * The runs of a workflow that Temporal still keeps, from `current` back until one is `enough`. Once a reset turns up, it
 * reads them all, those that were abandoned too.
 */
export async function runsOf(
  client: Client,
  current: RunHistory,
  enough: (run: RunHistory) => boolean = () => false,
  read = readRun,
): Promise<RunHistory[]> {
  const runs = [current];
  const known = new Set([current.runId]);
  let wasReset = false;
  for (const run of runs) {
    const linked = [run.previousRunId, run.nextRunId, ...run.resets.abandonedRuns];
    if (!wasReset && run.resets.abandonedRuns.length > 0) {
      wasReset = true;
      linked.push(...(await listedRuns(client, current)));
    }
    if (!wasReset && enough(run)) break;
    for (const runId of linked) {
      if (!runId || known.has(runId)) continue;
      known.add(runId);
      const other = await ifKept(read(client, current.id, runId));
      if (other?.firstRunId === current.firstRunId) runs.push(other);
    }
  }
  return runs;
}

/** No history leads to a run that a second reset abandoned. The list lags, so it counts once it has the newest run. */
async function listedRuns(client: Client, { id, runId }: RunHistory): Promise<string[]> {
  // The server's SQL stores match nothing on these characters.
  const [plain = ''] = id.split(/["\\\n\r\t]/);
  const query = plain && `WorkflowId ${plain === id ? '=' : 'STARTS_WITH'} ${quoted(plain)}`;
  for (const giveUpAt = Date.now() + 30_000; Date.now() < giveUpAt; await sleep(200)) {
    const runIds = [];
    for await (const run of rowsWhere(client, query)) if (run.workflowId === id) runIds.push(run.runId);
    if (runIds.includes(runId)) return runIds;
  }
  throw new Error(`Workflow "${id}" was reset, and Temporal's list of workflows does not show its new run yet.`);
}

const isLater = ({ ledger }: TaskRecord, other?: TaskRecord) => !other || ledger.version > other.ledger.version;

/** The latest complete copy of each task's ledger, in the order in which the tasks began. */
export function latestRecords(runs: RunHistory[]): Map<string, TaskRecord> {
  const latest = new Map<string, TaskRecord>();
  const records = runs.flatMap((history) => history.ledgers.all.map((ledger) => ({ ledger, history })));
  for (const record of records.sort((a, b) => a.ledger.began.at - b.ledger.began.at)) {
    const ref = refOf(record.ledger.began.origin);
    if (isComplete(record.ledger) && isLater(record, latest.get(ref))) latest.set(ref, record);
  }
  return latest;
}

/** After a reset: the tasks that are unfinished or are `among` these, and the last. A workflow that is one task has only that. */
export function stillOfConcern(runs: RunHistory[], among: Origin[] = []): TaskRecord[] {
  const refs = among.map(refOf);
  const records = [...latestRecords(runs)];
  return records
    .filter(
      ([ref, { ledger }], index) =>
        index === records.length - 1 || (!ledger.began.whole && (!ledger.outcome || refs.includes(ref))),
    )
    .map(([, record]) => record);
}

/** Each try at a late rollback has an id of its own, and begins only when the one before it has ended. */
export const rollbackId = (origin: Origin, attempt: number): string =>
  `${ROLLBACK_WORKFLOW}:${refOf(origin)}:${attempt}`;

/** The current run of each late rollback of a task, oldest first. */
export async function rollbacksOf(client: Client, origin: Origin, read = readRun): Promise<RunHistory[]> {
  const rollbacks = [];
  for (let run; (run = await ifKept(read(client, rollbackId(origin, rollbacks.length + 1))));) rollbacks.push(run);
  return rollbacks;
}

/** The latest of a task's ledger in these runs and in its late rollbacks. A caller that has its `own` record saves the search of the runs. */
export async function latestRecord(
  client: Client,
  origin: Origin,
  runs: RunHistory[],
  own = latestRecords(runs).get(refOf(origin)),
): Promise<{ record?: TaskRecord; rollbacks: RunHistory[]; forgotten?: string }> {
  const ref = refOf(origin);
  const rollbacks = await rollbacksOf(client, origin);
  const theirs = await Promise.all(rollbacks.map((run) => runsOf(client, run)));
  const late = latestRecords(theirs.flat()).get(ref);
  // A run that stays open can outlast the retention of its task's rollback.
  const isForgotten = runs
    .flatMap((run) => run.rollbackMarks)
    .some((mark) => mark.ref === ref && !rollbacks.some((run) => run.firstRunId === mark.firstRunId));
  const forgotten = isForgotten
    ? 'The task has had a late rollback, whose history Temporal no longer keeps.'
    : undefined;
  return { record: late && isLater(late, own) ? late : own, rollbacks, forgotten };
}

export const holds = (origin: Origin) => (run: RunHistory) => latestRecords([run]).has(refOf(origin));
