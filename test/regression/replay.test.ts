import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { readRecords } from '../../dist/cli/records.js';
import { cliWith } from '../support/cli.js';
import { asLines, called, fileOf, said, user } from './files.js';

const parameters = { type: 'object', properties: { seat: { type: 'integer' } }, required: ['seat'] };
const tools = fileOf(
  JSON.stringify(
    ['book', 'look', 'finish'].map((name) => ({ type: 'function', function: { name, parameters } })),
    null,
    2,
  ),
);
const replay = (file, ...flags) => cliWith({})('replay', file, '--tools', tools, ...flags);

const [one, two] = [{ seat: 1 }, { seat: 2 }];
const LOGS = {
  clean: [
    said('Hello.'),
    user('Hi.'),
    user('Seat 1.'),
    ...called(['look', one], ['book', one], ['finish', one]),
    said('Done.'),
    user('Bye.'),
  ],
  repeated: [
    user('Go.'),
    ...called(['book', one]),
    said('Done.'),
    user('Sure?'),
    ...called(['book', one], ['book', two, 'Error: taken']),
    said('Yes.'),
  ],
  invalid: [user('Go.'), ...called(['book', '{"seat":']), ...called(['book', { seat: '1' }]), ...called(['fly', one])],
  fixed: [user('Go.'), ...called(['book', one, 'Error: taken'], ['book', two]), said('Done.')],
  looping: [
    user('Go.'),
    ...Array(8)
      .fill(called(['look', one]))
      .flat(),
    said('No.'),
    user('Oh.'),
    said('Bye.'),
  ],
  patient: [
    user('Go.'),
    ...Array.from({ length: 250 }, (_, seat) => called(['look', { seat }])).flat(),
    said('Found it.'),
  ],
  empty: [],
  unanswered: [user('Go.'), called(['book', one])[0]],
  accepted: [user('Go.'), ...called(['book', { seat: 1, row: 2 }]), said('Done.')],
};

test('it reports repeats, invalid arguments, loops and failed writes, each at its message', async () => {
  const log = fileOf(Object.entries(LOGS).map(([id, messages]) => ({ id, messages })));
  const { code, lines } = await replay(log, '--writes', 'b*', '--json');
  const found = lines();
  expect([code, found.pop()]).toMatchObject([
    0,
    { conversations: 9, toolCalls: 271, writes: 10, refusedWrites: 2, crashed: 0, breakerTrips: 1 },
  ]);
  expect(found.map(({ conversation, message, kind }) => `${conversation} ${message} ${kind}`)).toEqual([
    'repeated 6 repeat',
    'repeated 6 failed_write',
    'invalid 2 invalid',
    'invalid 4 mended',
    'invalid 6 invalid',
    'fixed 2 replaced_write',
    'looping 6 loop',
    'looping 10 trip',
    'unanswered 2 no_result',
    'accepted 2 invalid',
  ]);
  expect(found[0].text).toContain('as in message 2');
});

test('flags say what an error looks like, and one that names no tool is refused', async () => {
  const log = fileOf(
    JSON.stringify([user('Go.'), ...called(['book', one, '{"status": "FAILED"}']), said('Done.')], null, 2),
  );
  const [own, misspelt] = await Promise.all([
    replay(log, '--writes', 'book', '--error', '"failed"'),
    replay(log, '--writes', 'bok'),
  ]);
  expect(own.out).toContain('#1, message 2: failed write, book.');
  expect([misspelt.code, misspelt.errors]).toEqual([1, expect.stringContaining('matches none of the tools')]);
});

test("the tools can be a whole request, with one of the provider's own", async () => {
  const request = fileOf(JSON.stringify({ model: 'm', tools: [{ type: 'web_search' }, { name: 'book', parameters }] }));
  const { lines } = await cliWith({})(
    'replay',
    fileOf([{ messages: LOGS.fixed }]),
    '--tools',
    request,
    '--writes',
    'book',
    '--json',
  );
  expect(lines().at(-1)).toMatchObject({ writes: 2, invalidCalls: 0 });
});

const items = [{ city: 'Évora' }, { city: 'Faro' }];
const read = (content) => readRecords(fileOf(content), z.object({ city: z.string() }));
const pretty = JSON.stringify(items, null, 2);

test.each([
  ['JSON Lines', asLines(items), [1, 2]],
  ['with a BOM, CRLF and blank lines', `\uFEFF\r\n${asLines(items).replaceAll('\n', '\r\n \r\n')}`, [2, 4]],
  ['two such files joined', items.map((item) => `\uFEFF${asLines([item])}`).join(''), [1, 2]],
  ['in UTF-16, as PowerShell writes it', Buffer.from(`\uFEFF${asLines(items)}`, 'utf16le'), [1, 2]],
  ['an array on one line', JSON.stringify(items), [1, 1]],
  ['an indented array with a BOM and CRLF', `\uFEFF${pretty.replaceAll('\n', '\r\n')}`, [2, 5]],
  [
    'an array with an item to a line, a comment and a last comma',
    '[{"city": "Évora"}\n,{"city": "Faro"}, // south\n]',
    [1, 2],
  ],
])('a file opens: %s', async (_, content, lines) => {
  expect(await read(content)).toEqual(items.map((value, index) => ({ value, line: lines[index] })));
});

test.each([
  ['a broken line', `${asLines(items)}\n{"city": Lisbon}\n`, /line 4: it is not JSON/],
  ['a broken first line', `{"city": "Lis\n${asLines(items)}`, /line 1: it is not JSON/],
  ['a file that was cut off', pretty.slice(0, -10), /line 6: it is not JSON/],
  ['a wrong item in an array', pretty.replace('"Faro"', '7'), /line 5: city: /],
  ['a wrong item on a shared line', '[{"city": "Faro"}, {}]', /line 1: item 2: city: /],
  ['another encoding', Buffer.from(asLines(items), 'latin1'), /cannot be read: .*utf-8/],
  [
    'indented items with no array',
    items.map((item) => JSON.stringify(item, null, 2)).join('\n'),
    /line 4: .*each item on one line/,
  ],
  ['an empty file', '\n', /has nothing in it/],
  ['endless nesting', '['.repeat(100_000), /line 1: it is nested more than 200/],
])('%s is named', async (_, content, why) => {
  await expect(read(content)).rejects.toThrow(why);
});
