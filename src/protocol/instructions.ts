import type { Action, Decision, Question } from '../core/questions.js';
import { replaceUnprintable, stepLabel, unicodeEscape } from '../core/text.js';

/** One word for a shell. */
export function shellWord(text: string): string {
  if (/^[\w.:/@+-]+$/.test(text)) return text;
  const escape = (mark: string) => `'$'${unicodeEscape(mark)}''`;
  return `'${replaceUnprintable(text.replaceAll("'", `'\\''`), escape)}'`;
}

/** An id that begins like an option has to come after `--`. */
export function command(name: string, words: string[], options = ''): string {
  const operands = words.map(shellWord).join(' ');
  const parts = words[0]?.startsWith('-') ? [options, '--', operands] : [operands, options];
  return ['backstitch', name, ...parts].filter(Boolean).join(' ');
}

/** The command that answers a question with an action. */
export function commandFor(workflowId: string, { id }: Question, action: Action): string {
  if (action === 'approve') return command('approve', [workflowId, id]);
  if (action === 'deny') return command('deny', [workflowId, id], "--reason '…'");
  return command('resolve', [workflowId, id, action], `${action === 'applied' ? "--output '{…}' " : ''}--reason '…'`);
}

export const signalFor = ({ id }: Question, action: Action): Decision => ({
  id,
  action,
  by: 'your name',
  reason: 'why',
});

const MEANINGS: Partial<Record<Action, string>> = {
  approve: 'send it',
  deny: 'do not send it',
  retry: 'try it again',
  done: 'you did it by hand',
  leave: 'keep it in place',
  applied: 'it took effect',
  not_applied: 'it did not take effect',
  overwrite: 'undo it over the change',
};

/** What an answer does, and to what. */
export function meaningOf(question: Question, action: Action): string {
  const { kind, safeRetry, actions } = question;
  if (action === 'rollback') return 'the whole task: undo what can be undone, and send nothing more';
  if (action === 'leave' && actions.includes('rollback'))
    return 'the whole task: keep all that stands, and send nothing more';
  if (kind === 'resource_locked')
    return `${stepLabel(question)}: ${action === 'retry' ? 'wait for the lock again' : 'undo it without the lock'}`;
  const blind = action === 'retry' && !safeRetry && (kind === 'unknown_outcome' || kind === 'compensation_failed');
  const meaning = blind ? 'send it again, which doubles it if it had landed' : (MEANINGS[action] ?? action);
  return `${stepLabel(question)}: ${meaning}${kind === 'past_no_return' ? ', and go on with the commit' : ''}`;
}

interface Place {
  uiUrl?: string;
  namespace: string;
  workflowId: string;
  runId: string;
}

/** The task's page in the Web UI. */
export function linkTo({ uiUrl, namespace, workflowId, runId }: Place): string {
  const base = (uiUrl ?? (process.env.TEMPORAL_UI_URL || 'http://localhost:8233')).replace(/\/+$/, '');
  return `${base}/${['namespaces', namespace, 'workflows', workflowId, runId, 'user-metadata'].map(encodeURIComponent).join('/')}`;
}
