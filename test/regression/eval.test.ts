import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { cliWith } from '../support/cli.js';
import { useEngine } from '../support/harness.js';
import { call, finish, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, tools } from '../support/target.js';
import { called, fileOf, user } from './files.js';

process.env.DESK_IS_LIVE = '1';
const { desk } = await import('./desk.js');
const engine = useEngine({ agents: [desk, defineAgent({ name: 'plain', model: modelFor, tools })] });
const cli = cliWith({ DESK_IS_LIVE: '', TEMPORAL_TASK_QUEUE: engine.taskQueue });
const evaluate = (file, ...flags) => cli('eval', 'test/regression/desk.ts', file, ...flags);

const asking = user('Refund o-1, please.');
const cases = fileOf([
  { name: 'looks first', messages: [asking], expect: { tool: 'getOrder', args: { orderId: 'o-1' } } },
  {
    name: 'refunds it all',
    messages: [asking, ...called(['getOrder', { orderId: 'o-1' }, '{"cents": 4200}'])],
    expect: { tool: 'refund', args: { cents: 4200 } },
  },
  { messages: [user('I want my money back.')], expect: { tool: null } },
]);

test('it compares two variants tool by tool, runs no tool, and fails under the threshold', async () => {
  const { code, out, errors } = await evaluate(
    cases,
    '--variant',
    'stingy',
    '--against',
    'default',
    '--threshold',
    '70%',
  );
  expect([code, errors.trim()]).toEqual([8, 'The pass rate of 66.6% is under the threshold of 70%.']);
  expect(out).toContain('Failures where refund was expected:\n  refunds it all: cents: expected 4200, and got 42.');
  expect(out).toMatch(/^refund +1 +100% → 100% +100% → 100% +100% → 0% +worse$/m);
});

test('a write too many is a wrong selection, and arguments that were mended or broken are not valid at first', async () => {
  const reports = await Promise.all(
    [
      ['sloppy', 'eager'],
      ['broken', 'default'],
    ].map(([variant, against]) => evaluate(cases, '--variant', variant, '--against', against, '--json')),
  );
  const scores = reports
    .flatMap(({ lines }) => [lines()[0], lines()[0].against])
    .map((each) => [each.variant, each.passed, each.selectionAccuracy, each.firstPassValidity]);
  expect(scores).toEqual([
    ['sloppy', 3, 1, 0.5],
    ['eager', 2, 2 / 3, 1],
    ['broken', 2, 1, 0.5],
    ['default', 3, 1, 1],
  ]);
  expect(reports.map(({ code }) => code)).toEqual([0, 8]);
});

test('one command turns a real task into cases, without its secrets, which catch a change', async () => {
  const { id, run } = engine.newTask();
  await run('desk', 'Refund o-7, please.');
  const [one, all] = await Promise.all([cli('case', id), cli('case', id, '--all')]);
  expect(one.lines()).toMatchObject([
    { agent: 'desk', expect: [{ tool: 'refund', args: { orderId: 'o-7', cents: 4200 } }] },
  ]);
  expect(all.out).not.toContain('a-secret-token');
  const [report] = (await evaluate(fileOf(all.out), '--variant', 'stingy', '--against', 'default', '--json')).lines();
  expect([report.cases, report.against.passed, report.passed]).toEqual([3, 3, 2]);
  expect(all.lines().at(-1).expect).toEqual([{ tool: null }]);
});

test('a case has each result as the model was shown it', async () => {
  const first = [call('search', 'x'), call('keyed', 'a'), call('emailUnasked', 'm')];
  const second = [call('emailUnasked', 'm'), call('keyed', 'b'), call('keyed', 'c')];
  const { id, run, target, scenes } = scriptedTasks(engine)(first, second, call('keyed', 'd'), finish(), finish());
  target.on('+b', fault.reject);
  await run();
  const [{ messages }] = (await cli('case', id)).lines();
  const shown = messages.filter(({ role }) => role === 'tool').map(({ content }) => JSON.parse(content));
  expect(shown).toEqual(scenes[2].results.map((result) => ({ ...result, tool: undefined })));
});

test.each([
  [{ messages: [asking], expect: { tool: 'refnd' } }, [], 'line 2: It expects "refnd"'],
  [{ messages: [asking], expected: { tool: 'refund' } }, [], /line 2: .*Unrecognized key: "expected"/],
  [{ messages: [asking], expect: { tool: null } }, ['--variant', 'shorter'], 'has no variant "shorter"'],
  [{ messages: [asking], expect: 'refund' }, [], /line 2: .*each expected call is/],
  [{ messages: [asking], expect: { tool: 'refund', args: { order_id: 'o-1' } } }, [], 'are: orderId, cents'],
  [{ messages: [asking, called(['getOrder', {}])[0]], expect: { tool: null } }, [], "with a tool's result"],
  [{ messages: [asking], expect: { tool: 'getOrder' } }, ['--variant', 'down'], 'could not be asked 2 times'],
])('a case that cannot be run is named, and nothing passes (%#)', async (bad, flags, why) => {
  const { code, errors } = await evaluate(
    fileOf([{ messages: [asking], expect: { tool: 'getOrder' } }, bad]),
    ...flags,
  );
  expect([code, errors]).toEqual([1, expect.stringMatching(why)]);
});
