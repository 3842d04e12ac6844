import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { compensationKey, stepKey } from '../../src/core/keys.js';
import { readable } from '../../src/core/readable.js';
import { decode, encode, encodeResult, sizeOf } from '../../src/core/values.js';

const seeded = { seed: 20270102, numRuns: 500 };
const throughHistory = (encoded) => JSON.parse(JSON.stringify({ encoded })).encoded;
const key = fc.oneof(fc.string(), fc.constantFrom('$value', '$lost', 'kept', 'constructor', 'toJSON', 'then'));
const rich = {
  withBigInt: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withTypedArray: true,
  withSparseArray: true,
};
const anything = fc.anything({ ...rich, key: key.filter((name) => name !== '__proto__') });

test('any value comes back from history as it went in, and can be shown as JSON', () => {
  fc.assert(
    fc.property(anything, (value) => {
      const encoded = throughHistory(encode(value));
      expect(decode(encoded)).toEqual(value);
      expect(() => JSON.stringify(readable(encoded))).not.toThrow();
    }),
    seeded,
  );
});

test('plain JSON is stored as itself', () => {
  const value = JSON.parse('{"a": [1, "é", null, {"__proto__": true}]}');
  expect(JSON.stringify(encode(value))).toBe(JSON.stringify(value));
});

test('a result never throws, and never takes more than its limit', () => {
  fc.assert(
    fc.property(anything, (value) => {
      expect(sizeOf(encodeResult(value, 300))).toBeLessThanOrEqual(300);
    }),
    seeded,
  );
});

test('class instances are reduced to their data, and functions dropped', () => {
  class Decimal {
    toJSON() {
      return '12.50';
    }
  }
  const value = { total: new Decimal(), error: Object.assign(new Error('No.'), { code: 7 }), method() {} };
  expect(decode(encode(value))).toEqual({ total: '12.50', error: { name: 'Error', message: 'No.', code: 7 } });
  expect(() => encode(value, { exact: true })).toThrow();
});

test('of a result that was not stored whole, what is missing throws and is never undefined', () => {
  const kept = decode(encodeResult({ id: 'a', items: 'x'.repeat(1_000_000) }));
  expect(kept.id).toBe('a');
  const text = decode(encodeResult('x'.repeat(1_000_000)));
  for (const read of [
    () => kept.items,
    () => ({ ...kept }),
    () => 'items' in kept,
    () => JSON.stringify(kept),
    () => `${text}`,
  ]) {
    expect(read).toThrow(/was not stored: it takes \d+ bytes/);
  }
});

test('nesting past the limit is refused, with or without a value that is not JSON before it', () => {
  let deep = [];
  for (let level = 0; level < 100_000; level++) deep = [deep];
  expect(() => encode(deep)).toThrow('nested more than 200 levels');
  expect(() => encode([1n, deep])).toThrow('nested more than 200 levels');
});

test.each([
  ['repeats a text', () => Array(1e5).fill('x'.repeat(1e5))],
  ['doubles at each level', () => Array.from({ length: 60 }).reduce((part) => [part, part], ['x'.repeat(100)])],
  ['is nearly all holes', () => Array(2 ** 31)],
  ['hides behind toJSON', () => ({ toJSON: () => Array(2 ** 31) })],
  ['is bytes', () => new Uint8Array(1e8)],
])('a value that would exhaust memory is refused, and its id kept, if it %s', (_, huge) => {
  expect(encodeResult({ id: 'a', rest: huge() })).toEqual({
    $lost: 'it takes over 8650752 bytes, and the limit is 262144',
    kept: { id: 'a' },
  });
});

test('shared parts and circles are stored, however large an instance is inside', () => {
  const shared = { text: 'x'.repeat(1000) };
  const order = { lines: Array(1000).fill(shared), total: { inner: Array(2 ** 31), toJSON: () => 5 } };
  order.itself = order;
  const stored = decode(encode(order));
  expect([stored.lines[999], stored.total, stored.itself === stored]).toEqual([shared, 5, true]);
});

test('a key depends on every part of its step, and not on the order of fields', () => {
  const origin = { namespace: 'default', workflowId: 'trip-42', runId: 'run', ordinal: 1 };
  const key = stepKey(origin, 1, 'charge', { a: 1, b: 2 });
  expect(stepKey(origin, 1, 'charge', { b: 2, a: 1 })).toBe(key);
  const others = [
    ...Object.keys(origin).map((part) => stepKey({ ...origin, [part]: 2 }, 1, 'charge', { a: 1, b: 2 })),
    stepKey(origin, 2, 'charge', { a: 1, b: 2 }),
    stepKey(origin, 1, 'refund', { a: 1, b: 2 }),
    stepKey(origin, 1, 'charge', { a: 1, b: 3 }),
    compensationKey(key),
  ];
  expect(new Set([key, ...others]).size).toBe(9);
});

test("a compensation's key never changes, since a task in flight derives it again at each attempt", () => {
  expect(compensationKey('b0b5c1de-6a5e-4c0b-9d52-5f3b1c7e8a41')).toBe('6b64ecf9-0299-5de2-9895-0dfd9f75c5e4');
});
