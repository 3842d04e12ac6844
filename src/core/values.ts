import { parse, stringify } from 'devalue';
import { LIMITS } from './limits.js';
import { messageOf } from './text.js';
import { dataOf, isBuiltIn, isInstance, isPlainJson } from './value-shape.js';

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/**
 * A value as history holds it. Plain JSON is itself, so that people can read and type it. Anything richer is
 * `{ $value }`, one for external storage is `Large`, and what is left of a value that could not be stored is `{ $lost, kept }`.
 */
export type Encoded = Json | undefined;

/** A read of a result, or of a part of one, that could not be stored. The step itself took effect. */
export class ResultLost extends Error {
  override readonly name = 'ResultLost';
}

/** Why a write in a dry run has no result. In a lost result, its tool's name follows. */
export const PREVIEW_MISSING = 'preview_missing';

export class PreviewMissing extends Error {
  override readonly name = 'PreviewMissing';
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const { Buffer: NodeBuffer } = globalThis as { Buffer?: { from(bytes: Uint8Array): Uint8Array } };

const EXACT = {
  Buffer: (value: unknown) => ArrayBuffer.isView(value) && 'readUInt8' in value && new Uint8Array(value as never),
};

const AS_DATA = {
  ...EXACT,
  Data(value: unknown) {
    if (typeof value === 'function' || typeof value === 'symbol') return [undefined];
    return isInstance(value) && [dataOf(value)];
  },
};

const REVIVERS = {
  Buffer: (bytes: Uint8Array) => NodeBuffer?.from(bytes) ?? bytes,
  Data: ([data]: [unknown]) => data,
};

/** What it takes in history, where a large value has only a reference. */
export const sizeInHistory = (encoded: Encoded): number => (isLarge(encoded) ? LIMITS.valueBytes : sizeOf(encoded));

export const sizeOf = (value: unknown): number => new TextEncoder().encode(JSON.stringify(value)).length;

const copy = (json: unknown) => JSON.parse(JSON.stringify(json)) as Json;

interface EncodeOptions {
  maxBytes?: number;
  /** Refuse class instances and functions instead of reducing them to their data. */
  exact?: boolean;
}

export function encode(value: unknown, { maxBytes = LIMITS.valueBytes, exact }: EncodeOptions = {}): Encoded {
  if (value === undefined) return undefined;
  const encoded = isPlainJson(value, maxBytes) ? value : { $value: stringify(value, exact ? EXACT : AS_DATA) };
  const bytes = sizeOf(encoded);
  if (bytes > maxBytes) throw new RangeError(`it takes ${bytes} bytes, and the limit is ${maxBytes}`);
  return copy(encoded);
}

export const lost = (why: string, kept?: Encoded): Encoded => ({ $lost: why, kept: kept ?? {} });

/** What `decode` made of results that were not stored whole, so that they can be stored again. */
const remnants = new WeakMap<object, Encoded>();

/** Never throws: of a result that cannot be stored whole, the top-level fields that fit are kept. */
export function encodeResult(value: unknown, maxBytes: number = LIMITS.valueBytes): Encoded {
  const remnant = remnants.get(value as object);
  if (remnant && sizeOf(remnant) <= maxBytes) return remnant;
  try {
    return encode(value, { maxBytes });
  } catch (error) {
    return lost(messageOf(error), salvage(value, maxBytes / 2));
  }
}

const FIELDS_TRIED = 10_000;

function salvage(value: unknown, maxBytes: number): Encoded {
  const attempt = <T>(action: () => T) => {
    try {
      return action();
    } catch {
      return undefined;
    }
  };
  return attempt(() => {
    if (!isRecord(value) || isBuiltIn(value)) return undefined;
    const fields = Object.keys(value)
      .slice(0, FIELDS_TRIED)
      .map((name) => ({
        name,
        bytes: attempt(() => sizeOf([name, encode(value[name])])) ?? Infinity,
      }));
    let room = maxBytes / 2;
    const kept = fields.sort((a, b) => a.bytes - b.bytes).filter(({ bytes }) => (room -= bytes) >= 0);
    return encode(Object.fromEntries(kept.map(({ name }) => [name, value[name]])), { maxBytes });
  });
}

export const isLost = (encoded: Encoded): encoded is { $lost: string; kept: Json } =>
  isRecord(encoded) && typeof encoded.$lost === 'string';

/** The JSON of an encoded value, as one string. To walk millions of small parts would time the workflow out. */
export type Large = { $large: string; hash: string; /** For a model, if it is not that JSON. */ text?: string };

export const isLarge = (encoded: Encoded): encoded is Large => isRecord(encoded) && typeof encoded.$large === 'string';

/** Always a fresh copy, so that code which changes a value cannot change what the ledger holds. */
export function decode(encoded: Encoded): unknown {
  if (typeof encoded !== 'object' || encoded === null) return encoded;
  if (isLost(encoded)) {
    const remnant = guarded(Object(decode(encoded.kept)) as object, encoded.$lost);
    remnants.set(remnant, encoded);
    return remnant;
  }
  const own = isLarge(encoded) ? (JSON.parse(encoded.$large) as Json) : encoded;
  if (isRecord(own) && typeof own.$value === 'string') return parse(own.$value, REVIVERS);
  return own === encoded ? copy(own) : own;
}

/** A missing field must not read as `undefined`: a compensation would undo the wrong thing, or nothing. */
function guarded(kept: object, why: string): object {
  const refuse = (what: string): never => {
    if (why.startsWith(PREVIEW_MISSING)) {
      const tool = why.slice(PREVIEW_MISSING.length);
      throw new PreviewMissing(
        `The saga reads ${what} of the result of ${tool}, and a dry run has none. Give that tool a \`preview\`.`,
      );
    }
    throw new ResultLost(`The step took effect, but ${what} of its result was not stored: ${why}`);
  };
  return new Proxy(kept, {
    get(target, name) {
      if (Object.hasOwn(target, name)) return Reflect.get(target, name) as unknown;
      return name === 'then' ? undefined : refuse(`"${String(name)}"`);
    },
    has: (target, name) => Object.hasOwn(target, name) || refuse('the rest'),
    ownKeys: () => refuse('the rest'),
  });
}
