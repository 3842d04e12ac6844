import type { Client } from '@temporalio/client';
import { readRun } from '../client/history.js';
import { holderOf } from '../client/locks.js';
import { latestRecords } from '../client/records.js';
import { refOf } from '../core/keys.js';
import { resourcesThat } from '../core/locks.js';
import { LOCK_SIGNAL, type LockReply, type Waiter } from '../protocol/locks.js';

interface Wait {
  waiter: Waiter;
  resource: string;
}

/**
 * A circle can only close with a new request, and each is in history before it is made, so the last to ask sees the whole
 * circle. The task that began last gives way. A late rollback never does, since it cannot.
 */
export async function breakDeadlock(client: Client, own: Wait): Promise<void> {
  const taskOf = ({ began }: Waiter) => refOf(began.origin);
  const circle = [own];
  for (let { resource } = own; ;) {
    const waiter = await holderOf(client, resource);
    const place = circle.findIndex((wait) => waiter && taskOf(wait.waiter) === taskOf(waiter));
    if (place === 0 && circle.length > 1) break;
    const run = waiter && place < 0 ? await readRun(client, waiter.workflowId) : undefined;
    const ledger = waiter && run && !run.closed && latestRecords([run]).get(taskOf(waiter))?.ledger;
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
