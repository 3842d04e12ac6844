import type { Problem } from '../entries.js';
import { LIMITS } from '../limits.js';
import type { StepEffect } from '../policy.js';
import { readable } from '../readable.js';
import { effectOf, type Step } from '../step.js';
import { QUEUED, type Shown } from '../transcript.js';
import { isLarge, isLost, sizeOf, type Json } from '../values.js';
import type { Memory } from './memory.js';
import type { WorkingAgent } from './working-agent.js';
import type { Ran } from './turns.js';

export const success = (message: string): Shown => ({ status: 'success', message });
export const error = (message: string): Shown => ({ status: 'error', message });

export const RAN = 'It ran.';
const SKIPPED = 'Skipped, and not run:';

const sentences = (...parts: (string | undefined)[]) => parts.filter(Boolean).join(' ');
const reused = (from?: number) => (from === undefined ? undefined : `Not run again: step ${from} was the same call.`);

export const skipped = (why: string): Shown => error(`${SKIPPED} ${why}.`);
export const wasSkipped = ({ message }: Shown): boolean => message.startsWith(SKIPPED);
export const queued = (from?: number): Shown => success(sentences(reused(from), QUEUED.message));
export const failed = ({ message, code, details }: Problem): Shown => ({
  ...error(`Failed, and had no effect: ${message}`),
  code,
  details,
});

/** What is said of a call that returned `whole`. */
export function returned(
  { step, effect, from, mended, empty }: Pick<Step, 'step' | 'from' | 'mended'> & { effect?: StepEffect; empty?: true },
  whole: Json,
): Shown {
  const isRead = effect === 'read';
  const status = isRead && (empty || isEmpty(whole)) ? 'empty' : 'success';
  const happened =
    status === 'empty'
      ? 'It ran, and found nothing.'
      : isRead
        ? RAN
        : `${effect === 'nested' ? 'Done' : 'Applied'}, as step ${step}.`;
  const slips = mended && `Your arguments were mended: ${mended.join('; ')}.`;
  return { status, message: sentences(reused(from) ?? happened, slips) };
}

/** What is shown of a result even when its turn has no room left. */
const SHORTEST_PAGE = 100;

function isEmpty(value: Json): boolean {
  if (typeof value === 'string') return value.trim() === '';
  return value === null || (typeof value === 'object' && Object.keys(value).length === 0);
}

const textOf = (value: Json) => (typeof value === 'string' ? value : JSON.stringify(value));

/** How the results of one turn look to the model. The latest turn is never trimmed, so they share a budget. */
export class Results {
  private readonly memory: Memory;
  private readonly longest: number;
  private room: number;

  constructor({ memory, plan }: WorkingAgent) {
    this.memory = memory;
    this.longest = plan.resultBudget;
    this.room = plan.transcriptBudget / 2;
  }

  show({ step, result }: Ran): Shown {
    if (result.status === 'unsent') return skipped(result.why);
    if (result.status === 'queued') return queued(step.from);
    if (result.status === 'failed') return failed(result.problem);

    const { warning, empty } = result.notes ?? {};
    const [output, summary] = step.policy?.sealed ? [result.notes?.summary] : [result.output, result.notes?.summary];
    const whole = isLarge(output) ? (output.text ?? output.$large) : readable(output);
    const { status, message } = returned({ ...step, effect: effectOf(step), empty }, whole);
    const body = this.fit(whole, summary === undefined ? undefined : readable(summary), isLost(output));
    return { status, message: sentences(message, body.message), result: body.result, warning };
  }

  /** One page of a long result. */
  page(ref: string, offset: number): Shown {
    const text = this.memory.pages.find(([name]) => name === ref)?.[1];
    if (text === undefined)
      return error('No result is kept under that ref. If it came from a read, make that call again.');
    if (offset >= text.length) return error(`That result has only ${text.length} characters.`);
    // Half of a surrogate pair is not valid text.
    const boundary = (index: number) => (/[\uDC00-\uDFFF]/.test(text[index] ?? '') ? index - 1 : index);
    const [start, end] = [boundary(offset), boundary(Math.min(offset + this.allowance, text.length))];
    this.room -= end - start;
    const next =
      end < text.length ? `For more, call read_result with ref "${ref}" and offset ${end}.` : 'That is its end.';
    return {
      ...success(`Cut: characters ${start} to ${end} of ${text.length}. ${next}`),
      result: text.slice(start, end),
    };
  }

  private get allowance(): number {
    return Math.max(SHORTEST_PAGE, Math.min(this.longest, Math.floor(this.room)));
  }

  private fit(whole: Json, summary: Json | undefined, partly: boolean): Partial<Shown> {
    const result = summary === undefined ? whole : summary;
    const { length } = textOf(result);
    if (length > (summary === undefined ? this.allowance : this.room)) return this.page(this.keep(whole), 0);
    this.room -= length;
    if (summary === undefined) return { result };
    const more = `For ${partly ? 'what was stored of it' : 'all of it'}, call read_result with ref "${this.keep(whole)}".`;
    return { result, message: `This is a summary. ${more}` };
  }

  private keep(whole: Json): string {
    const { pages } = this.memory;
    const ref = `r${++this.memory.pagesMade}`;
    const text = textOf(whole);
    pages.push([ref, text]);
    // By length first, since measuring a large result takes long.
    while (pages.length > 1 && pages.some(([, page]) => page.length > LIMITS.pagesBytes)) pages.shift();
    if (pages.length === 1) return ref;
    for (let bytes = sizeOf(pages); pages.length > 1 && bytes > LIMITS.pagesBytes;) bytes -= sizeOf(pages.shift());
    return ref;
  }
}
