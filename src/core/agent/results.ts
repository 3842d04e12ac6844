import { LIMITS } from '../limits.js';
import { readable } from '../readable.js';
import { effectOf } from '../step.js';
import { QUEUED, type Shown } from '../transcript.js';
import { isLost, sizeOf, type Json } from '../values.js';
import type { Session } from './session.js';
import type { Ran } from './turns.js';

export const success = (message: string): Shown => ({ status: 'success', message });
export const error = (message: string): Shown => ({ status: 'error', message });
export const skipped = (why: string): Shown => error(`Skipped, and not run: ${why}.`);

function isEmpty(value: Json): boolean {
  if (typeof value === 'string') return value.trim() === '';
  return value === null || (typeof value === 'object' && Object.keys(value).length === 0);
}

/** How a step's result looks to the model. */
export function show(session: Session, { step, result }: Ran): Shown {
  const again = step.from === undefined ? '' : `Not run again: step ${step.from} was the same call. `;
  if (result.status === 'unsent') return skipped(result.why);
  if (result.status === 'queued') return success(again + QUEUED.message);
  if (result.status === 'failed') {
    const { message, code, details } = result.problem;
    return { status: 'error', message: `Failed, and had no effect: ${message}`, code, details };
  }

  const { summary, warning, empty } = result.notes ?? {};
  const whole = readable(result.output);
  const isRead = effectOf(step) === 'read';
  const mended = step.mended ? ` Your arguments were mended: ${step.mended.join('; ')}.` : '';
  if (isRead && (empty || isEmpty(whole))) {
    return { status: 'empty', message: `${again}It ran, and found nothing.${mended}`, result: whole, warning };
  }
  const head = `${again || (isRead ? 'It ran.' : `Applied, as step ${step.step}.`)}${mended}`.trim();
  const text = typeof whole === 'string' ? whole : JSON.stringify(whole);
  if (summary === undefined && text.length <= session.plan.resultBudget)
    return { ...success(head), result: whole, warning };

  const ref = keepPages(session, text);
  if (summary === undefined) {
    const first = page(session, ref, 0);
    return { ...first, message: `${head} ${first.message}`, warning };
  }
  const more = isLost(result.output) ? 'what was stored of it' : 'all of it';
  const message = `${head} This is a summary. For ${more}, call read_result with ref "${ref}".`;
  return { ...success(message), result: readable(summary), warning };
}

function keepPages({ memory }: Session, text: string): string {
  const ref = `r${++memory.pagesMade}`;
  memory.pages.push([ref, text]);
  for (let bytes = sizeOf(memory.pages); memory.pages.length > 1 && bytes > LIMITS.pagesBytes;) {
    bytes -= sizeOf(memory.pages.shift());
  }
  return ref;
}

/** One page of a long result. */
export function page({ memory, plan }: Session, ref: string, offset: number): Shown {
  const text = memory.pages.find(([name]) => name === ref)?.[1];
  if (text === undefined)
    return error('No result is kept under that ref. If it came from a read, make that call again.');
  if (offset >= text.length) return error(`That result has only ${text.length} characters.`);
  // Half of a surrogate pair is not valid text, and providers refuse it.
  const whole = (index: number) => (/[\uDC00-\uDFFF]/.test(text[index] ?? '') ? index - 1 : index);
  const [start, end] = [whole(offset), whole(Math.min(offset + plan.resultBudget, text.length))];
  const next =
    end < text.length ? `For more, call read_result with ref "${ref}" and offset ${end}.` : 'That is its end.';
  return {
    ...success(`Cut: characters ${start} to ${end} of ${text.length}. ${next}`),
    result: text.slice(start, end),
  };
}
