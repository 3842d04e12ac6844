import type { RollbackPlan } from '../../client/rollback.js';
import { EXIT, exitCodeOf } from '../exit-codes.js';
import { indented, print, printJson } from '../output.js';
import { printStatus, stepTable } from '../report.js';
import { confirmed, type Session } from '../session.js';

interface Options {
  request?: string;
  by: string;
  reason?: string;
  yes?: boolean;
  timeout?: number;
}

const SECTIONS = {
  settle: 'On their way when the workflow ended. Each is settled first, and undone if it landed:',
  undo: 'To undo, in this order:',
  irreversible: 'These cannot be undone, so the outcome will be partial:',
  kept: 'These are meant to stay:',
};

export async function rollback(
  session: Session,
  id: string,
  { request, by, reason, yes, timeout }: Options,
): Promise<number> {
  const task = session.tasks.get(id);
  const plan = await task.previewRollback({ request, redacted: true });
  await (session.json ? printJson(plan) : print(...planLines(plan)));

  if (plan.state === 'possible' && (reason === undefined || !(await confirmed('Roll it back?', yes)))) {
    console.error(`Nothing was changed. To go ahead, add ${reason === undefined ? "--reason '…' and " : ''}--yes.`);
    return EXIT.unconfirmed;
  }
  const holder =
    plan.workflowId === undefined
      ? await task.rollback({ request, by, reason: reason ?? 'It had been rolled back already.' })
      : session.tasks.get(plan.workflowId);
  const status = await holder.wait({ timeout, redacted: true });
  if (!session.json) await print('');
  await printStatus(session, status);
  return exitCodeOf(status.state, 'rolled_back');
}

function planLines(plan: RollbackPlan): string[] {
  if (plan.state !== 'possible')
    return [plan.state === 'done' ? 'It has been rolled back already.' : 'A rollback is under way.'];
  const lines = Object.entries(SECTIONS).flatMap(([name, title]) => {
    const steps = plan[name as keyof typeof SECTIONS];
    return steps.length > 0 ? [title, ...indented(stepTable(steps))] : [];
  });
  return lines.length > 0 ? lines : ['The task has no writes to undo.'];
}
