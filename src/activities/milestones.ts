import type { Entry } from '../core/entries.js';
import { isEscalation } from '../core/questions.js';
import type { Log } from './log.js';

/** Logs the entries that people act on. They pass through the worker on their way to history, and not in a replay. */
export function logMilestones(log: Log, task: string, entries: Entry[]): void {
  for (const entry of entries) {
    if (entry.type === 'asked') {
      const { id, kind, step, tool, actions, problem } = entry.question;
      const line = { task, step, tool, question: id, kind, actions, error: problem };
      if (isEscalation(entry.question)) log.error(line, 'escalated: waiting for an operator');
      else log.info(line, `waiting for ${kind}`);
    } else if (entry.type === 'decided') {
      const { id, action, by, reason } = entry.decision;
      log.info({ task, question: id, action, by, reason }, 'decided');
    } else if (entry.type === 'stopped')
      log.warn({ task, reason: entry.reason.kind, code: entry.reason.code, step: entry.reason.step }, 'stopped');
  }
}
