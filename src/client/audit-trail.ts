import type { Client } from '@temporalio/client';
import { RunEvents, type TaskEvent } from './events.js';
import { readRun, type RunHistory } from './history.js';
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
  const given = await readRun(client, id);
  const own = await runsOf(client, given.rollbackOf ? await readRun(client, given.rollbackOf.workflowId) : given);
  const runs = own.toSorted(inOrder);
  for (const { ledger } of latestRecords(own).values()) {
    for (const rollback of await rollbacksOf(client, ledger.began.origin)) {
      runs.push(...(await runsOf(client, rollback)).sort(inOrder));
    }
  }

  for (const { id: workflowId, runId, resets, closed, closedAt = 0, ledgers } of runs) {
    for await (const events of new RunEvents<Output>(client, workflowId, runId, options).pages({ follow: false })) {
      // A reset copies the events before it, which the abandoned run has given already.
      for (const event of events) if (event.at.getTime() >= resets.latestAt) yield { ...event, workflowId, runId };
    }
    if (closed && ledgers.all.some(({ outcome }) => !outcome)) {
      yield { type: 'closed', how: closed, at: new Date(closedAt), workflowId, runId };
    }
  }
}

const beganAt = ({ resets, startedAt }: RunHistory) => resets.latestAt || Number(startedAt / 1_000_000n);

const inOrder = (a: RunHistory, b: RunHistory) => beganAt(a) - beganAt(b);
