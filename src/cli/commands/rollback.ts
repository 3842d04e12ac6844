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
  irreversible: 'These cannot be undone, so a rollback ends as partial:',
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

  const hasWork = plan.settle.length + plan.undo.length > 0;
  if (plan.state === 'possible' && !hasWork && !yes) return EXIT.ok;
  if (plan.state === 'possible' && (reason === undefined || !(await confirmed('Roll it back?', yes)))) {
    console.error(`Nothing was changed. To go ahead, add ${reason === undefined ? "--reason '…' and " : ''}--yes.`);
    return EXIT.unconfirmed;
  }
  const holder =
    plan.workflowId === undefined
      ? await task.rollback({ request, by, reason: reason ?? 'It had been rolled back already.' })
      : session.tasks.get(plan.workflowId);
  if (plan.state !== 'done')
    console.error(
      'The rollback has started, and Ctrl-C does not stop it. If it waits for a worker or a lock, `show` says so.',
    );
  const status = await holder.wait({ timeout, redacted: true });
  if (!session.json) await print('');
  await printStatus(session, status);
  return exitCodeOf(status.state, 'rolled_back');
}

function planLines(plan: RollbackPlan): string[] {
  if (plan.state === 'under_way') return ['A rollback is under way.'];
  if (plan.state === 'done') {
    const left = [...plan.irreversible, ...plan.kept].filter(({ effect }) => effect !== 'keep');
    if (left.length === 0) return ['It has been rolled back already.'];
    return [
      'An earlier rollback ended as partial, which is final. These remain, and can only be undone by hand:',
      ...indented(stepTable(left)),
    ];
  }
  const lines = Object.entries(SECTIONS).flatMap(([name, title]) => {
    const steps = plan[name as keyof typeof SECTIONS];
    return steps.length > 0 ? [title, ...indented(stepTable(steps))] : [];
  });
  return plan.settle.length + plan.undo.length > 0 ? lines : ['The task has no writes that can be undone.', ...lines];
}
