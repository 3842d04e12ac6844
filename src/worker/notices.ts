import { activityInfo } from '@temporalio/activity';
import type { Log } from '../activities/log.js';
import { runRetriedHook } from '../activities/retried-hook.js';
import type { Action, Question } from '../core/questions.js';
import { inWords, oneLine, stepLabel } from '../core/text.js';
import type { Context } from '../core/types.js';
import { decode, type Json } from '../core/values.js';
import type { NotifyRequest } from '../protocol/envelope.js';
import { command, commandFor, linkTo } from '../protocol/instructions.js';

/** An escalation or a request for approval. Secrets are redacted in all of it but `context`. */
export interface Notice {
  /** The same each time that the hook is tried for this notice. */
  key: string;
  /** 0 at first, and one more for each reminder. */
  reminder: number;
  taskId: string;
  name: string;
  labels: Record<string, string>;
  context: Context;
  /** `input` has the call's arguments, unless they are over 4 KiB. */
  question: Question & { input?: Json };
  /** One line of plain text. */
  title: string;
  /** The task's page in the Web UI. */
  link: string;
  /** The command that shows the task, and the one for each answer. */
  commands: { show: string } & Partial<Record<Action, string>>;
  signal: AbortSignal;
}

interface NoticeSettings {
  onQuestion?: (notice: Notice) => unknown;
  remindAfter: number;
  uiUrl?: string;
  log: Log;
}

/** With nobody to tell, a question wakes up only to see whether a hook has been deployed since. */
const WITHOUT_A_HOOK = 24 * 3600_000;

/** Runs the worker's `onQuestion`. It throws for Temporal to try again. */
export async function announceQuestion(
  settings: NoticeSettings,
  request: NotifyRequest,
): Promise<{ remindAfter: number }> {
  const { onQuestion, remindAfter, uiUrl, log } = settings;
  if (!onQuestion) return { remindAfter: WITHOUT_A_HOOK };
  const { taskId, workflowId, runId, name, labels = {}, question, input, reminder } = request;
  const answers = question.actions.map((action): [Action, string] => [
    action,
    commandFor(workflowId, question, action),
  ]);
  const notice = {
    key: `${question.id}:${reminder}`,
    reminder,
    taskId,
    name,
    labels,
    context: decode(request.context) as Context,
    question: { ...question, input },
    title: oneLine(`Task ${taskId} needs a person: ${inWords(question.kind)}, ${stepLabel(question)}`),
    link: linkTo({ uiUrl, namespace: activityInfo().namespace, workflowId, runId }),
    commands: { show: command('show', [workflowId]), ...Object.fromEntries(answers) },
  };
  await runRetriedHook(
    'onQuestion',
    (signal) => onQuestion({ ...notice, signal }),
    (error, message) => log.error({ task: taskId, question: question.id, error }, message),
  );
  return { remindAfter };
}
