import type { Step } from '../step.js';
import { keepLast, type Memory } from './memory.js';
import { subjectOf } from './repeats.js';

const KEPT = 200;

/**
 * Keeps track of the writes that the model wanted and did not get. One is made good by a call about the same thing, or,
 * if it never had valid arguments, by any call of its tool.
 */
export function noteWrite({ request }: Memory, step: Step, wentThrough: boolean): void {
  const subject = step.input === undefined ? undefined : subjectOf(step);
  request.unanswered = request.unanswered.filter(
    (earlier) => earlier.tool !== step.tool || (earlier.subject !== undefined && earlier.subject !== subject),
  );
  if (!wentThrough) request.unanswered.push({ tool: step.tool, subject });
  keepLast(request.unanswered, KEPT);
}

export const unansweredTools = ({ request }: Memory): string[] => [
  ...new Set(request.unanswered.map(({ tool }) => tool)),
];
