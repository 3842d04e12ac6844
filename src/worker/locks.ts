import { activityInfo } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { Log } from '../activities/log.js';
import { execution } from '../activities/temporal-activities.js';
import { readRun } from '../client/history.js';
import { unlessEnded } from '../client/pages.js';
import { holds, ifKept, latestRecord, runsOf } from '../client/records.js';
import { startRollbackWorkflow } from '../client/rollback.js';
import type { Origin } from '../core/keys.js';
import { messageOf } from '../core/text.js';
import type { RequestOf, ResultOf } from '../protocol/envelope.js';
import { LOCK_SIGNAL, LOCK_WORKFLOW, lockId, type LockStart, type Waiter } from '../protocol/locks.js';
import { breakDeadlock } from './deadlocks.js';

const RELEASES_AT_ONCE = 20;

/** Joins a lock's queue. The lock itself tells the task when its turn has come. */
export async function lock(client: Client, log: Log, request: RequestOf<'lock'>): Promise<ResultOf<'lock'>> {
  const { began, version, resource } = request;
  const { workflowId, runId } = execution();
  const { activityId, taskQueue } = activityInfo();
  const waiter: Waiter = { began, version, workflowId, ticket: `${runId}:${activityId}` };
  await client.workflow.signalWithStart(LOCK_WORKFLOW, {
    workflowId: lockId(resource),
    taskQueue,
    args: [{ resource, queue: [] } satisfies LockStart],
    signal: LOCK_SIGNAL.ask,
    signalArgs: [waiter],
  });
  if (request.holdsOthers) {
    // The wait is bounded in any case.
    await breakDeadlock(client, { waiter, resource }).catch((error: unknown) =>
      log.warn({ task: workflowId, error: messageOf(error) }, 'the check for a deadlock failed'),
    );
  }
  return { ticket: waiter.ticket };
}

export async function unlock(client: Client, { claim, resources }: RequestOf<'unlock'>): Promise<object> {
  const release = (resource: string) =>
    client.workflow.getHandle(lockId(resource)).signal(LOCK_SIGNAL.release, claim).catch(unlessEnded);
  for (let from = 0; from < resources.length; from += RELEASES_AT_ONCE) {
    await Promise.all(resources.slice(from, from + RELEASES_AT_ONCE).map(release));
  }
  return {};
}

export async function checkHolder(
  client: Client,
  log: Log,
  { holder }: RequestOf<'checkHolder'>,
): Promise<ResultOf<'checkHolder'>> {
  const { origin, whole } = holder.began;
  // Such a workflow is its task, so there is no need to read its history.
  if (whole || holder.workflowId !== origin.workflowId) {
    const described = await client.workflow.getHandle(holder.workflowId).describe().catch(unlessEnded);
    if (described?.status.name === 'RUNNING') return { done: false };
  }
  const fate = await rescue(client, origin);
  if (fate === 'lost')
    log.error({ task: origin.workflowId }, 'a lock was freed, since the history of its holder is gone');
  return { done: fate !== 'unsettled' };
}

/** Finds out what has become of a holder, and has an operator asked if that was ended from outside. */
async function rescue(client: Client, origin: Origin): Promise<'unsettled' | 'ended' | 'lost'> {
  const current = await ifKept(readRun(client, origin.workflowId));
  if (!current) return 'lost';
  const { record, rollbacks, forgotten } = await latestRecord(
    client,
    origin,
    await runsOf(client, current, holds(origin)),
  );
  if (current.isRecovering || rollbacks.some(({ closed }) => !closed)) return 'unsettled';
  if (!record || forgotten) return 'lost';
  if (record.ledger.outcome) return 'ended';
  if (record.history.closed) await startRollbackWorkflow(client, { current, record, rollbacks }, {});
  return 'unsettled';
}
