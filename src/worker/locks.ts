import { activityInfo } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { Log } from '../activities/log.js';
import { execution } from '../activities/temporal-activities.js';
import { readRun } from '../client/history.js';
import { holderOf } from '../client/locks.js';
import { unlessEnded } from '../client/pages.js';
import { latestRecords } from '../client/records.js';
import { rescue } from '../client/rollback.js';
import { refOf } from '../core/keys.js';
import { resourcesThat } from '../core/locks.js';
import { messageOf } from '../core/text.js';
import type { RequestOf, ResultOf } from '../protocol/envelope.js';
import { LOCK_SIGNAL, LOCK_WORKFLOW, lockId, type LockReply, type LockStart, type Waiter } from '../protocol/locks.js';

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

interface Wait {
  waiter: Waiter;
  resource: string;
}

/**
 * A circle can only close with a new request, and each is in history before it is made, so the last to ask sees the whole
 * circle. The task that began last gives way. A late rollback never does, since it cannot.
 */
async function breakDeadlock(client: Client, own: Wait): Promise<void> {
  const taskOf = ({ began }: Waiter) => refOf(began.origin);
  const circle = [own];
  for (let { resource } = own; ;) {
    const waiter = await holderOf(client, resource);
    const place = circle.findIndex((wait) => waiter && taskOf(wait.waiter) === taskOf(waiter));
    if (place === 0 && circle.length > 1) break;
    const ledger =
      waiter && place < 0 && latestRecords([await readRun(client, waiter.workflowId)]).get(taskOf(waiter))?.ledger;
    const [awaited] = ledger ? resourcesThat('waiting', ledger) : [];
    if (!waiter || awaited === undefined) return;
    circle.push({ waiter, resource: (resource = awaited) });
  }

  const rank = ({ waiter: { workflowId, began } }: Wait) => (workflowId === began.origin.workflowId ? began.at : 0);
  const [{ waiter, resource } = own] = circle.sort(
    (a, b) => rank(b) - rank(a) || (taskOf(a.waiter) < taskOf(b.waiter) ? -1 : 1),
  );
  const reply: LockReply = { answer: 'deadlock', ref: taskOf(waiter), resource };
  await client.workflow.getHandle(waiter.workflowId).signal(LOCK_SIGNAL.reply, reply);
}
