import { RECORD_CHANGED } from '../core/deliver.js';
import { millisecondsOf, type Duration } from '../core/duration.js';
import type { Answer, Problem } from '../core/entries.js';
import { LIMITS } from '../core/limits.js';
import { readable } from '../core/readable.js';
import { clip, messageOf } from '../core/text.js';
import { encodeResult } from '../core/values.js';

// A registered symbol, because `instanceof` fails across two copies of the package.
const KIND = Symbol.for('backstitch.refusal');

export interface RefusalOptions {
  /** The target's own code, such as `card_declined`. It reaches saga code, the model and the operator. */
  code?: string;
  details?: unknown;
  cause?: unknown;
}

abstract class Refusal extends Error {
  abstract readonly [KIND]: 'rejected' | 'unavailable';
  readonly code?: string;
  readonly details?: unknown;

  constructor(message: string, options: RefusalOptions = {}) {
    super(message, options);
    this.code = options.code;
    this.details = options.details;
  }
}

/** The target said no, and nothing happened. */
export class Rejected extends Refusal {
  override readonly name: string = 'Rejected';
  readonly [KIND] = 'rejected';
}

/** For a compensation: someone has changed the record since the write, so it was not touched. An operator decides. */
export class RecordChanged extends Rejected {
  override readonly name = 'RecordChanged';

  constructor(message: string, options: Omit<RefusalOptions, 'code'> = {}) {
    super(message, { ...options, code: RECORD_CHANGED });
  }
}

/** Nothing happened, and a later attempt may work. */
export class Unavailable extends Refusal {
  override readonly name = 'Unavailable';
  readonly [KIND] = 'unavailable';
  /** In milliseconds. */
  readonly retryAfter?: number;

  constructor(message: string, options: RefusalOptions & { retryAfter?: Duration } = {}) {
    super(message, options);
    this.retryAfter = millisecondsOf(options.retryAfter);
  }
}

export const isRefusal = (thrown: unknown): boolean => KIND in Object(thrown);

/** Only `Rejected` and `Unavailable` say that nothing happened. Whatever else a tool throws leaves its outcome unknown. */
export function answerForThrown(thrown: unknown, limitAt: number): Answer {
  const { [KIND]: kind, code, details, retryAfter } = Object(thrown) as Partial<Unavailable>;
  const problem: Problem = {
    kind: kind ?? 'error',
    // Cut only after it has been redacted, or half of a secret could stay.
    message: messageOf(thrown, LIMITS.valueBytes),
    code: typeof code === 'string' || typeof code === 'number' ? clip(String(code), 200) : undefined,
  };
  if (!kind) return { kind: 'unknown', problem, limitAt };
  if (details !== undefined) problem.details = readable(encodeResult(details, LIMITS.errorDetailsBytes));
  return { kind: 'refused', problem, retryAfter };
}

/** A mistake in a tool's or an agent's definition, found when the worker starts. */
export class DefinitionError extends Error {
  override readonly name = 'DefinitionError';
}
