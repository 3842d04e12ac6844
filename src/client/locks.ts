import type { Client } from '@temporalio/client';
import { refOf } from '../core/keys.js';
import { stepOf, type Ledger } from '../core/ledger.js';
import { resourcesThat } from '../core/locks.js';
import { lockId, type LockMemo, type Waiter } from '../protocol/locks.js';
import { MEMO } from '../protocol/names.js';
import { unlessEnded } from './pages.js';
import { Presenter, type StatusOptions } from './status.js';

export interface LockView {
  resource: string;
  state: 'held' | 'waiting';
  /** While it waits: the task that holds the lock. */
  holder?: string;
}

/** Read from the lock's memo, so it needs no worker. */
export async function holderOf(client: Client, resource: string): Promise<Waiter | undefined> {
  const lock = await client.workflow.getHandle(lockId(resource)).describe().catch(unlessEnded);
  return lock?.status.name === 'RUNNING' ? (lock.memo?.[MEMO] as LockMemo | undefined)?.holder : undefined;
}

/** The locks that an unfinished task holds, and those that it waits for. */
export async function locksOf(client: Client, ledger: Ledger, options: StatusOptions): Promise<LockView[]> {
  if (ledger.outcome || ledger.locks.size === 0) return [];
  const held = resourcesThat('held', ledger);
  const inQuestion = [...ledger.open.values()].filter(({ kind }) => kind === 'resource_locked');
  const wanted = [
    ...resourcesThat('waiting', ledger),
    ...inQuestion.flatMap(({ step }) => stepOf(ledger, step).locks ?? []),
  ];

  const views = held.map((resource): LockView => ({ resource, state: 'held' }));
  for (const resource of wanted.filter((each) => !held.includes(each))) {
    const origin = (await holderOf(client, resource))?.began.origin;
    // A task records that it has a lock only with its next write.
    const isOwn = origin && refOf(origin) === refOf(ledger.began.origin);
    views.push(isOwn ? { resource, state: 'held' } : { resource, state: 'waiting', holder: origin?.workflowId });
  }
  const shown = new Presenter(ledger, options);
  return views.map((view) => ({ ...view, resource: shown.text(view.resource) }));
}
