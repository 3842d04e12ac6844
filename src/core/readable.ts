import { configure } from 'safe-stable-stringify';
import { LIMITS } from './limits.js';
import { tagOf } from './value-shape.js';
import { decode, isLarge, isLost, type Encoded, type Json } from './values.js';

function asJson(_name: string, value: unknown): unknown {
  if (typeof value === 'bigint') return value.toString();
  if (typeof value !== 'object' || value === null) return value;
  return /^(Map|Set)$/.test(tagOf(value)) ? [...(value as Iterable<unknown>)] : value;
}

const inOrder = configure({ deterministic: false, maximumDepth: LIMITS.nesting + 1 });
const sorted = configure({ deterministic: true, maximumDepth: LIMITS.nesting + 1 });

/** For display: like `decode`, but a result that was not stored whole says so instead of throwing. */
export const inspect = (encoded: Encoded): unknown =>
  isLost(encoded) ? { notStored: encoded.$lost, kept: decode(encoded.kept) } : decode(encoded);

export const asJsonText = (value: unknown): string => inOrder(value, asJson) ?? 'null';

/** Valid JSON for a model or a log, whatever the value was. */
export const readable = (encoded: Encoded): Json =>
  isLarge(encoded)
    ? `[${encoded.$large.length} characters in external storage]`
    : (JSON.parse(asJsonText(inspect(encoded))) as Json);

/** A string as it is, and anything else as JSON. */
export const asText = (encoded: Encoded): string =>
  typeof encoded === 'string' ? encoded : asJsonText(inspect(encoded));

/** The same text for equal values, in whatever order their fields were written. */
export const canonical = (encoded: Encoded): string =>
  isLarge(encoded) ? encoded.hash : (sorted(inspect(encoded), asJson) ?? '');
