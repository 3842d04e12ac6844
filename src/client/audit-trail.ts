import type { Client } from '@temporalio/client';
import { RunEvents, type TaskEvent } from './events.js';
import type { readRun, RunHistory } from './history.js';
import { latestRecords, rollbacksOf, runsOf } from './records.js';
import type { StatusOptions } from './status.js';

/** `closed` says how a workflow ended with a task still open. */
export type AuditEvent<Output = unknown> = (TaskEvent<Output> | { type: 'closed'; how: string; at: Date }) & {
  workflowId: string;
  runId: string;
};

export async function* auditTrailOf<Output>(
  client: Client,
  id: string,
  options: StatusOptions,
): AsyncGenerator<AuditEvent<Output>> {
  // The order of the runs is known only once all are read, so their events are kept until then.
  const pages = new Map<RunHistory, TaskEvent<Output>[][]>();
  const read: typeof readRun = async (_, workflowId, runId) => {
    const run = new RunEvents<Output>(client, workflowId, runId, options);
    const all = [];
    for await (const events of run.pages({ follow: false })) all.push(events);
    pages.set(run.history, all);
    return run.history;
  };
  const runsUpTo = async (last: RunHistory) => (await runsOf(client, last, () => false, read)).sort(inOrder);

  const given = await read(client, id);
  const runs = await runsUpTo(given.rollbackOf ? await read(client, given.rollbackOf.workflowId) : given);
  for (const { ledger } of latestRecords(runs).values()) {
    for (const rollback of await rollbacksOf(client, ledger.began.origin, read))
      runs.push(...(await runsUpTo(rollback)));
  }

  for (const run of runs) {
    const { id: workflowId, runId, resets, closed, closedAt = 0, ledgers } = run;
    for (const event of pages.get(run)?.flat() ?? []) {
      // A reset copies the events before it, which the abandoned run has given already.
      if (event.at.getTime() >= resets.latestAt) yield { ...event, workflowId, runId };
    }
    if (closed && ledgers.all.some(({ outcome }) => !outcome)) {
      yield { type: 'closed', how: closed, at: new Date(closedAt), workflowId, runId };
    }
  }
}

const beganAt = ({ resets, startedAt }: RunHistory) => resets.latestAt || Number(startedAt / 1_000_000n);

const inOrder = (a: RunHistory, b: RunHistory) => beganAt(a) - beganAt(b);
