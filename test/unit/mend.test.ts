import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { z } from 'zod';
import { parseExactly } from '../../src/core/exact-json.js';
import { Mender } from '../../src/activities/mend.js';

const node = z.object({
  size: z.number(),
  get children() {
    return z.array(node).optional();
  },
});
const order = z.object({
  id: z.string(),
  cents: z.number().int().optional(),
  rate: z.coerce.number().optional(),
  gift: z.coerce.boolean().optional(),
  cabin: z.enum(['economy', 'Business']).optional(),
  unit: z.enum(['mb', 'MB']).optional(),
  seats: z.array(z.number()).optional(),
  coupon: z.string().nullable().optional(),
  either: z.union([z.string(), z.number()]).optional(),
  tags: z.record(z.string(), z.boolean()).optional(),
  pay: z
    .discriminatedUnion('by', [
      z.object({ by: z.literal('card'), n: z.number() }),
      z.object({ by: z.literal('cash'), n: z.string() }),
    ])
    .optional(),
  tree: node.optional(),
});
const schemaOf = (input) => z.toJSONSchema(input, { io: 'input', target: 'draft-7' });

function mend(value, { input = order, isRead = false } = {}) {
  const mender = new Mender(schemaOf(input), isRead);
  return { value: input.parse(mender.mend(value)), mended: mender.mended };
}

test.each([
  [{ cents: '250' }, { cents: 250 }],
  [{ rate: '12.50' }, { rate: 12.5 }],
  [{ gift: 'false' }, { gift: false }],
  [{ gift: 'True' }, { gift: true }],
  [{ cabin: 'BUSINESS' }, { cabin: 'Business' }],
  [{ seats: '[1, "2"]' }, { seats: [1, 2] }],
  [{ cents: null, rate: null }, {}],
  [{ tags: { a: 'false' } }, { tags: { a: false } }],
  [{ pay: { by: 'Card', n: '4' } }, { pay: { by: 'card', n: 4 } }],
  [{ tree: { size: 1, children: [{ size: '2' }] } }, { tree: { size: 1, children: [{ size: 2 }] } }],
  [{ extra: null }, {}],
])('%j has one meaning, and is mended and recorded', (slip, meant) => {
  const { value, mended } = mend({ id: 'a', ...slip });
  expect(value).toStrictEqual({ id: 'a', ...meant });
  expect(mended.length).toBeGreaterThan(0);
});

test('the whole object may arrive as a string', () => {
  expect(mend('{"id": "a", "cents": "5"}').value).toEqual({ id: 'a', cents: 5 });
});

test.each([
  { id: '007' },
  { id: '{"a": 1}' },
  { coupon: null },
  { coupon: 'null' },
  { either: '5' },
  { unit: 'MB' },
  { pay: { by: 'cash', n: '4' } },
])('%j is right as it is', (fields) =>
  expect(mend({ id: 'a', ...fields })).toEqual({ value: { id: 'a', ...fields }, mended: [] }),
);

test.each([
  { id: 7 },
  { id: null },
  { cents: '' },
  { cents: '1,000' },
  { cents: '1.000' },
  { cents: '0x10' },
  { cents: '2.5' },
  { rate: '12 dollars' },
  { rate: '9007199254740993' },
  { gift: 'no' },
  { gift: 0 },
  { unit: 'Mb' },
  { seats: '1' },
  { cent: 250 },
  { dryRun: true },
])('%j would take a guess, and is refused', (slip) => {
  expect(() => mend({ id: 'a', ...slip })).toThrow();
});

test('a read drops an extra field, unless it may be a misspelt one', () => {
  const input = z.object({ city: z.string(), limit: z.number().optional() });
  expect(mend({ city: 'a', limit: 1, lang: 'en' }, { input, isRead: true }).value).toEqual({ city: 'a', limit: 1 });
  expect(() => mend({ city: 'a', limt: 1 }, { input, isRead: true })).toThrow(
    'limt: there is no such field. The fields are: city, limit',
  );
});

test('a number that JSON would round is refused, and every other is kept', () => {
  for (const literal of ['9007199254740993', '0.12345678901234567890', '1e999', '1e-999']) {
    expect(() => parseExactly(`{"n": ${literal}}`)).toThrow('cannot be held exactly');
  }
  expect(parseExactly('{"s": "9007199254740993 \\" 1e999", "n": [1.50, 1E3, -0.0, 100]}').n).toEqual([
    1.5, 1000, -0, 100,
  ]);
  fc.assert(
    fc.property(fc.json(), (json) => void expect(parseExactly(json)).toEqual(JSON.parse(json))),
    { seed: 20270102 },
  );
});

test("commentary is dropped from a write only if it cannot have been meant as one of the tool's fields", () => {
  const input = z.object({ dish: z.string(), notes: z.string().optional() });
  expect(mend({ dish: 'a', notes: 'b', reason: 'Hungry.' }, { input }).value).toEqual({ dish: 'a', notes: 'b' });
  expect(() => mend({ dish: 'a', note: 'nut allergy' }, { input })).toThrow('note: there is no such field');
});

const [a, b] = [z.object({ a: z.number().optional() }), z.object({ b: z.number().optional() })];
test.each([
  ['beside a literal that was left out', a.extend({ currency: z.literal('USD').default('USD') })],
  ['in a union', z.union([a, b])],
  ['in an intersection', z.intersection(a, b)],
])('a misspelt field is refused %s', (_, inner) => {
  const input = z.object({ inner });
  expect(() => mend({ inner: { amount: 500 } }, { input })).toThrow('inner.amount: there is no such field');
  expect(mend({ inner: { a: 1 } }, { input }).value.inner.a).toBe(1);
});

test('a nullable field that coerces is guarded too', () => {
  const input = z.object({ gift: z.coerce.boolean().nullish(), rate: z.coerce.number().nullish() });
  for (const slip of [{ gift: 'no' }, { rate: '' }]) expect(() => mend(slip, { input })).toThrow('expected');
  expect(mend({ gift: 'false', rate: null }, { input }).value).toEqual({ gift: false, rate: null });
});

test('a field that is given twice is refused', () => {
  expect(() => parseExactly('{"a": {"cents": 5, "cents" : 50000}}')).toThrow('given twice');
});
