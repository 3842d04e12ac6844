import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { oneLine } from '../../core/text.js';
import type { Context } from '../../core/types.js';
import { EXIT, exitCodeOf } from '../exit-codes.js';
import { printStatus } from '../report.js';
import type { Session } from '../session.js';
import { printPlan } from './plan.js';

interface RunOptions {
  id?: string;
  input?: unknown;
  context?: Context;
  deadline?: number;
  timeout?: number;
  dryRun?: boolean;
}

export async function run(
  session: Session,
  name: string,
  text: string | undefined,
  options: RunOptions,
): Promise<number> {
  const { id = `${name}-${randomUUID().slice(0, 8)}`, input = text, context, deadline, timeout } = options;
  if (options.dryRun) {
    if (!session.json) console.error('Waiting for a worker to make the dry run.');
    return printPlan(await session.tasks.plan(name, { input, context, deadline, redacted: true }), session.json);
  }
  const task = await session.tasks.start(name, { id, input, context, deadline });
  if (!session.json) console.error(oneLine(`Started ${id}. Waiting for a worker to finish it.`));
  const status = await task.wait({ timeout, redacted: true });
  await printStatus(session, status);
  return exitCodeOf(status.state);
}

export async function show(session: Session, id: string, { reveal }: { reveal?: boolean }): Promise<void> {
  const task = session.tasks.get(id);
  const status = await task.status({ redacted: !reveal });
  await printStatus(session, status, status.request === undefined ? [] : await task.statuses({ redacted: !reveal }));
}

export async function cancel(
  session: Session,
  id: string,
  { timeout, by, reason }: { timeout: number; by?: string; reason?: string },
): Promise<number> {
  const task = session.tasks.get(id);
  await task.cancel({ by, reason });
  // Until the worker has seen the cancel, the task still rests on whatever it was waiting for.
  let status = await task.status({ redacted: true });
  for (const giveUpAt = Date.now() + timeout; Date.now() < giveUpAt; await sleep(100)) {
    status = await task.wait({ timeout: Math.max(1, giveUpAt - Date.now()), redacted: true });
    if (!status.state.startsWith('awaiting')) break;
  }
  await printStatus(session, status);
  if (status.state === 'committed') console.error('The task has committed, so there was nothing to cancel.');
  return status.noWorker ? EXIT.running : exitCodeOf(status.state, 'rolled_back');
}
