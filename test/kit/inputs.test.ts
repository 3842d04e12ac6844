import { expect, test } from '@jest/globals';
import { jsonSchema } from 'ai';
import { defineAgent } from 'backstitch';
import { scriptedModel, simulate } from 'backstitch/testing';
import * as mini from 'zod/mini';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';

/** What the tool got, or else what the model was told. */
async function callWith(input, args) {
  let got;
  const tool = { description: 'Pays.', input, execute: (given) => void (got = given), compensate() {} };
  const model = scriptedModel([{ tool: 'pay', args }, { tool: 'abort' }]);
  const { steps } = await simulate({
    agent: defineAgent({ name: 'payer', model, tools: { pay: tool } }),
    input: 'Go.',
  });
  return got ?? steps[0].problem.message;
}

const payment = {
  type: 'object',
  properties: { cents: { type: 'integer', minimum: 1 }, email: { type: 'string', format: 'email' } },
  required: ['cents'],
};

test.each([
  ['a JSON Schema', payment],
  ['one of draft 7', { ...payment, $schema: 'http://json-schema.org/draft-07/schema#' }],
  ["one in the AI SDK's wrapper, which checks nothing itself", jsonSchema(payment)],
  ['a zod 3 schema', z3.object({ cents: z3.number().int().min(1), email: z3.string().email().optional() })],
  ['a zod mini schema', mini.object({ cents: mini.int().check(mini.minimum(1)), email: mini.optional(mini.email()) })],
])('%s validates and mends', async (_, input) => {
  expect(await callWith(input, { cents: '5', email: null })).toEqual({ cents: 5 });
  expect(await callWith(input, { cents: 0 })).toMatch(/^Invalid arguments: cents: .*\(got 0\)/);
  expect(await callWith(input, { cents: 1, email: 'nobody' })).toMatch(/^Invalid arguments: email: /);
  expect(await callWith(input, {})).toMatch(/^Invalid arguments: .*cents/);
});

const object = (properties, rest) => ({ type: 'object', properties, ...rest });
const number = { type: 'number' };

test.each([
  ['$defs', object({ a: { $ref: '#/$defs/n' } }, { $defs: { n: number } }), { a: '1' }, { a: 1 }],
  ['a reference to a sibling', object({ a: number, b: { $ref: '#/properties/a' } }), { b: '1' }, { b: 1 }],
  [
    'prefixItems',
    object({ a: { type: 'array', prefixItems: [{ type: 'string' }], items: number } }),
    { a: ['1', '2'] },
    { a: ['1', 2] },
  ],
  ['nullable', object({ a: { ...number, nullable: true } }), { a: null }, { a: null }],
  ['patternProperties', object({}, { patternProperties: { '^x': { type: 'string' } } }), { xa: 'b' }, { xa: 'b' }],
  [
    'fields that allOf adds',
    object({ a: number }, { allOf: [object({ b: number })] }),
    { a: '1', b: 2 },
    { a: 1, b: 2 },
  ],
  ['a price in cents', object({ a: { ...number, multipleOf: 0.01 } }), { a: 19.99 }, { a: 19.99 }],
  [
    'one of two fields',
    object({ a: number, b: number }, { oneOf: [{ required: ['a'] }, { required: ['b'] }] }),
    { a: 1, b: 2 },
    /exactly one/,
  ],
  [
    'an enum',
    object({ a: { enum: ['x', 'y'] } }),
    { a: 'z' },
    /a: must be equal to one of the allowed values: \["x","y"\]/,
  ],
  [
    'an object of any fields',
    object({ a: object({}) }),
    { a: { notes: 'Call back', phone: null } },
    { a: { notes: 'Call back', phone: null } },
  ],
  ['an unknown format', object({ a: { type: 'string', format: 'path' } }), { a: 'b' }, { a: 'b' }],
  [
    'a reference to itself',
    object({ n: { ...number, minimum: 1 }, next: { $ref: '#' } }),
    { next: { n: 0 } },
    /next.n: must be >= 1/,
  ],
  ['a needless escape', object({ a: { type: 'string', pattern: '^\\_$' } }), { a: 'b' }, /a: must match/],
  [
    'a tuple of draft 7',
    object({ a: { type: 'array', items: [{ ...number, minimum: 1 }] } }),
    { a: [0] },
    /a.0: must be >= 1/,
  ],
  ['nullable with no type', object({ a: { enum: ['x'], nullable: true } }), { a: null }, { a: null }],
  ['$async', object({ a: { ...number, minimum: 2 } }, { $async: true }), { a: 1 }, /a: must be >= 2/],
  ['a field that every object inherits', object({}, { required: ['toString'] }), {}, /required property 'toString'/],
])('a JSON Schema with %s', async (_, input, args, expected) => {
  expect(await callWith(input, args)).toEqual(expected instanceof RegExp ? expect.stringMatching(expected) : expected);
});

test.each([
  ['a zod shape with no z.object', { cents: z.number() }, 'a JSON Schema with a `type`'],
  ['a JSON Schema that is not valid', object({ a: { type: 'money' } }), 'schema is invalid'],
  ['a reference to another document', object({ a: { $ref: 'other.json' } }), "can't resolve reference"],
  ['an unknown dialect', { ...payment, $schema: 'http://json-schema.org/draft-04/schema#' }, 'its $schema is none of'],
  ['an array at the root', { type: 'array' }, 'only an object at the root'],
])('%s is refused at the start, by name', async (_, input, why) => {
  const error = await callWith(input, {}).catch((thrown) => thrown);
  expect(error.message).toContain('Tool "pay" of agent "payer"');
  expect(error.message).toContain(why);
});
