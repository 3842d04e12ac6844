import { LIMITS } from './limits.js';

export const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

/** Compares no prototypes, since values cross realms on their way into the sandbox. */
function isPlainObject(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  const isBare = tagOf(value) === 'Object' && (prototype === null || Object.getPrototypeOf(prototype) === null);
  return isBare && typeof (value as { toJSON?: unknown }).toJSON !== 'function';
}

export const isBuiltIn = (value: object): boolean =>
  /^(Date|RegExp|Map|Set|URL|URLSearchParams|DataView|ArrayBuffer|\w*Array)$/.test(tagOf(value));

/** An object that can be stored only as its data. */
export const isInstance = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' &&
  value !== null &&
  !isBuiltIn(value) &&
  (!isPlainObject(value) || Object.getOwnPropertySymbols(value).length > 0);

/** The data in a class instance: what its `toJSON` gives, or else its fields and getters. */
export function dataOf(instance: Record<string, unknown>): unknown {
  if (typeof instance.toJSON === 'function') return (instance.toJSON as () => unknown)();
  const names = [...(tagOf(instance) === 'Error' ? ['name', 'message'] : []), ...Object.keys(instance)];
  for (let from: unknown = instance; from && Object.getPrototypeOf(from); from = Object.getPrototypeOf(from)) {
    for (const [name, property] of Object.entries(Object.getOwnPropertyDescriptors(from))) {
      if (property.get && name !== 'stack') names.push(name);
    }
  }
  return Object.fromEntries(names.map((name) => [name, instance[name]]));
}

/** A part that occurs twice is stored once and shown twice, so a value may be this much larger than its limit. */
const ROOM_FOR_REPEATS = 8 * 1024 * 1024;

const RESERVED_NAMES = ['$value', '$lost', '$large'];

/** It walks a value as that would be shown, and throws before one that is far too large or deep can exhaust memory. */
export function isPlainJson(whole: unknown, maxBytes: number): boolean {
  const [seen, path] = [new Set<object>(), new Set<object>()];
  const ceiling = maxBytes + ROOM_FOR_REPEATS;
  let leastBytes = 0;
  function count(bytes: number): void {
    if ((leastBytes += bytes) > ceiling)
      throw new RangeError(`it takes over ${ceiling} bytes, and the limit is ${maxBytes}`);
  }

  function visit(value: unknown): boolean {
    count(typeof value === 'string' ? value.length + 2 : 2);
    if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
    if (typeof value !== 'object' || value === null)
      return value === null || ['string', 'boolean'].includes(typeof value);
    if (path.size > LIMITS.nesting) throw new RangeError(`it is nested more than ${LIMITS.nesting} levels deep`);
    if (path.has(value)) return false;
    const isFirst = !seen.has(value);
    seen.add(value);
    path.add(value);
    const plain = visitParts(value);
    path.delete(value);
    return plain && isFirst;
  }

  function visitParts(value: object): boolean {
    if (isPlainObject(value)) {
      const names = Object.keys(value);
      for (const name of names) count(name.length);
      return visitAll(Object.values(value), !RESERVED_NAMES.some((name) => name in value));
    }
    if (isInstance(value)) return visitAll([dataOf(value)], false);
    const { byteLength, length, size = 0 } = value as Partial<Record<'byteLength' | 'length' | 'size', number>>;
    count(byteLength ?? length ?? size);
    if (/^(Map|Set)$/.test(tagOf(value))) return visitAll(value as Set<unknown>, false);
    if (!Array.isArray(value)) return false;
    const items: unknown[] = Object.values(value);
    return visitAll(items, items.length === value.length);
  }

  function visitAll(parts: Iterable<unknown>, plain: boolean): boolean {
    for (const part of parts) plain = visit(part) && plain;
    return plain;
  }

  return visit(whole);
}
