import diff from 'microdiff';
import { configure } from 'safe-stable-stringify';
import { clip } from '../core/text.js';
import { tagOf } from '../core/value-shape.js';
import type { Json } from '../core/values.js';

const stringify = configure({});

function asJson(_name: string, value: unknown): unknown {
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) return `${value}`;
  const tag = tagOf(value);
  if (tag === 'Promise') throw new TypeError('The snapshot holds a promise. An await is missing.');
  if (tag === 'Set') return [...(value as Set<unknown>)].sort((a, b) => (textOf(a) < textOf(b) ? -1 : 1));
  if (tag !== 'Map') return value;
  return Object.fromEntries([...(value as Map<unknown, unknown>)].map(([key, item]) => [nameOf(key), item]));
}

const textOf = (value: unknown) => stringify(value, asJson) ?? 'null';
const nameOf = (key: unknown) => (typeof key === 'string' ? key : textOf(key));

/** A copy of a snapshot in which the order of fields, of a Map and of a Set means nothing. */
export function stateOf(snapshot: unknown): Json {
  if (snapshot === undefined) throw new TypeError('`snapshot` returned nothing.');
  return JSON.parse(textOf(snapshot)) as Json;
}

export interface Difference {
  /** Such as `stock.widgets` or `charges.2`. */
  path: string;
  expected?: Json;
  found?: Json;
}

export function differences(expected: Json, found: Json): Difference[] {
  return diff([expected], [found], { cyclesFix: false }).map((change) => ({
    path: change.path.slice(1).join('.') || 'the snapshot',
    expected: 'oldValue' in change ? (change.oldValue as Json) : undefined,
    found: 'value' in change ? (change.value as Json) : undefined,
  }));
}

export const show = (value: Json | undefined): string =>
  value === undefined ? 'nothing' : clip(JSON.stringify(value), 200);
