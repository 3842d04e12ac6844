import { expect, test } from '@jest/globals';
import { defineAgent, Rejected } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { cliWith } from '../support/cli.js';
import { collect, operator, useEngine } from '../support/harness.js';
import { abort, builtIn, call } from '../support/scripts.js';
import { targetOf, tools } from '../support/target.js';

const notified = [];
const notify = (what) => notified.push(what);
const previewed = {
  ...tools.keyed,
  capture: () => 'old',
  locks: () => 'dry',
  preview: ({ name }) => (name === 'full' ? Promise.reject(new Rejected('It is full.')) : { id: 'would-be' }),
};
const agent = (name, replies, rest) =>
  defineAgent({
    name,
    model: scriptedModel(replies),
    tools: { ...tools, previewed },
    onOutcome: notify,
    onToken: notify,
    ...rest,
  });
const engine = useEngine({
  tools: { ...tools, previewed },
  activities: { theirOwn: notify },
  onQuestion: notify,
  agents: [
    agent('sender', [call('search', 'r'), call('email', 'm'), call('previewed', 'a'), call('note', 'n'), 'Done.'], {
      confirmWrites: true,
      verify: ({ ledger }) => ledger.steps.some(({ tool, state }) => tool === 'previewed' && state === 'applied'),
    }),
    agent('quitter', [call('keyed', 'a'), call('payout', 'p'), abort]),
    agent('passer', [call('keyed', 'a'), builtIn('hand_over', { reason: 'Too hard.' })]),
  ],
});

async function plan(name, input = 'Go.') {
  const made = await engine.tasks.plan(name, { input });
  const { requests } = targetOf(engine.watched(engine.tasks.get(made.id)).id);
  expect([requests.filter(({ operation }) => !operation.startsWith('read')), notified]).toEqual([[], []]);
  return { ...made, reads: requests.length };
}

test('reads are real, nothing is written and nobody is asked, and the plan says what would be', async () => {
  const made = await plan('sender');
  const sent = { undone: false, needs: ['confirmation'] };
  expect(made).toMatchObject({
    status: 'would_commit',
    output: 'Done.',
    reads: 1,
    writes: [
      { ...sent, tool: 'previewed', input: { name: 'a' }, before: 'old' },
      { ...sent, tool: 'note' },
      { ...sent, tool: 'email', needs: ['confirmation', 'approval'] },
    ],
    permanent: [{ tool: 'note' }, { tool: 'email' }],
  });
});

test('nothing takes a dry run for a task', async () => {
  const { id } = await plan('sender');
  const handle = engine.tasks.get(id);
  expect(await handle.status()).toMatchObject({ state: 'planned', dryRun: true, outcome: undefined });
  await expect(handle.result()).rejects.toThrow('is a dry run');
  await expect(handle.rollback(operator)).rejects.toThrow('is a dry run');
  await expect(engine.tasks.start('sender', { id, input: 'Go.' })).rejects.toThrow('kept for dry runs');
  expect((await collect(engine.tasks.list({ name: 'sender' }))).map((task) => task.id)).not.toContain(id);
});

test.each([
  ['quitter', 'aborted', [true, false]],
  ['passer', 'handover', [true]],
])('%s would roll back, with no compensation and no question', async (name, kind, undone) => {
  const { status, reason, writes } = await plan(name);
  expect([status, reason.kind, writes.map((write) => write.undone)]).toEqual(['would_roll_back', kind, undone]);
});

test("a saga gets a preview's result or refusal, does not sleep, and cannot go round its tools", async () => {
  expect((await plan('script', ['previewed a', 'wait 600000'])).output).toEqual([{ id: 'would-be' }]);
  expect((await plan('script', ['previewed full'])).reason.message).toContain('It is full.');
  expect(await plan('calls', { calls: [['keyed', { name: 'a' }]], read: ['id'] })).toMatchObject({
    status: 'incomplete',
    reason: { message: expect.stringMatching(/result of keyed, .*Give that tool a `preview`/) },
    writes: [{ tool: 'keyed', undone: false }],
  });
  expect((await plan('usesAnActivity')).reason.message).toContain('A dry run cannot run an activity');
});

test('the command prints the plan', async () => {
  const { code, out } = await cliWith({ TEMPORAL_TASK_QUEUE: engine.taskQueue })('run', 'sender', 'Go.', '--dry-run');
  expect([code, out]).toEqual([0, expect.stringContaining('Could not be undone: note, step 4; email, step 2.')]);
  expect(out).toContain('previewed, step 3: {"name":"a"}, over "old", after confirmation');
});
