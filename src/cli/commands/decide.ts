import { Readable } from 'node:stream';
import type { Stuck } from '../../client/list.js';
import { isSafeToRetry, type EscalationAction } from '../../core/questions.js';
import { messageOf } from '../../core/text.js';
import { EXIT } from '../exit-codes.js';
import { indented, print, printJson } from '../output.js';
import { printStatus } from '../report.js';
import { confirmed, type Session } from '../session.js';
import { oldestFirst, stuckTable } from './list.js';

interface Author {
  by: string;
  reason: string;
}

interface ResolveOptions extends Author {
  output?: unknown;
  retryAll?: string;
  label?: Record<string, string>;
  yes?: boolean;
}

/** Long enough to show how a quick rollback ends. */
const LOOK_AFTER = 3000;

/** Few enough not to knock over a target that has only just come back. */
const RETRIES_AT_ONCE = 5;

async function showAfter(session: Session, id: string, decision: Promise<void>): Promise<void> {
  await decision;
  if (!session.json) await print('The decision is recorded.', '');
  await printStatus(session, await session.tasks.get(id).wait({ timeout: LOOK_AFTER, redacted: true }));
}

export const approve = (session: Session, id: string, question: string, { by, reason }: Author): Promise<void> =>
  showAfter(session, id, session.tasks.get(id).approve(question, { by, reason }));

export const deny = (session: Session, id: string, question: string, { by, reason }: Author): Promise<void> =>
  showAfter(session, id, session.tasks.get(id).deny(question, { by, reason }));

export function resolve(
  session: Session,
  id: string,
  question: string,
  action: EscalationAction,
  options: ResolveOptions,
) {
  const { by, reason, output, retryAll: tool } = options;
  if (tool !== undefined) return retryAll(session, tool, options);
  return showAfter(session, id, session.tasks.get(id).resolve(question, { action, by, reason, output }));
}

/** Only the questions of the preview are answered, and each by its own id. */
async function retryAll(
  { tasks, json }: Session,
  tool: string,
  { by, reason, label, yes }: ResolveOptions,
): Promise<number> {
  const stuck = (await oldestFirst(tasks.stuck({ tool, labels: label }))).filter(
    ({ question }) => question.kind !== 'approval',
  );
  const now = Date.now();
  const safe = stuck.filter(({ question }) => isSafeToRetry(question, now));
  const skipped = stuck.filter(({ question }) => !isSafeToRetry(question, now));
  if (json) await printJson({ retry: safe, skipped });
  else {
    await print(
      safe.length > 0
        ? `To retry: ${safe.length}`
        : `No task is ${skipped.length > 0 ? 'safe to retry unseen' : `stuck on a tool named ${tool}`}.`,
      ...indented(stuckTable(safe)),
      skipped.length > 0 &&
        `Left for you to look at, since a retry could double an effect or is no answer: ${skipped.length}`,
      ...indented(stuckTable(skipped)),
    );
  }
  if (safe.length === 0) return skipped.length > 0 ? EXIT.needsPerson : EXIT.ok;
  if (!(await confirmed(`Retry these ${safe.length}?`, yes))) {
    console.error('Nothing was sent. To go ahead, add --yes.');
    return EXIT.unconfirmed;
  }

  const failures: { workflowId: string; error: string }[] = [];
  const retry = async ({ workflowId, question }: Stuck) => {
    try {
      if (!isSafeToRetry(question, Date.now())) throw new Error('The target may have forgotten its key by now.');
      await tasks.get(workflowId).resolve(question.id, { action: 'retry', by, reason });
    } catch (error) {
      failures.push({ workflowId, error: messageOf(error) });
    }
  };
  await Readable.from(safe).forEach(retry, { concurrency: RETRIES_AT_ONCE });
  const retried = safe.length - failures.length;
  if (json) await printJson({ retried, failures });
  else
    await print(
      `Told to retry: ${retried}. Any that fail again return to \`list --stuck\`.`,
      ...failures.map(({ workflowId, error }) => `${workflowId}: ${error}`),
    );
  return failures.length > 0 ? EXIT.failed : skipped.length > 0 ? EXIT.needsPerson : EXIT.ok;
}
