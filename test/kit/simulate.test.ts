import { describe, expect, test } from '@jest/globals';
import { sleep } from '@temporalio/workflow';
import { defineAgent } from 'backstitch';
import { scriptedModel, simulate } from 'backstitch/testing';
import { defineSaga } from 'backstitch/workflow';
import { abort, call } from '../support/scripts.js';
import { targetOf, tools } from '../support/target.js';
import { script, validated } from '../support/workflows.js';

let ids = 0;

async function play(scenario, options) {
  const id = `simulated-${++ids}`;
  return { ...(await simulate({ id, ...scenario }, options)), target: targetOf(id) };
}

const agentOf = (replies, more) => defineAgent({ name: 'clerk', model: scriptedModel(replies), tools, ...more });

test('days pass on the virtual clock', async () => {
  const saga = defineSaga()(async ({ keyed }, _, task) => {
    await keyed({ name: 'a' });
    await task.sleep('30d');
  });
  const { outcome, trace, target } = await play({ saga, tools, deadline: '7d' });
  expect(outcome.reason.kind).toBe('deadline');
  expect(trace.at(-1)).toMatch(/^604800.\d s {2}undo keyed: returned/);
  expect(target.effects).toEqual(['+a', '-a']);
});

test('a malformed irreversible call that saga code passes over is listed as unsent, though the next one goes out', async () => {
  const saga = defineSaga()(async ({ email }) => {
    for (const name of [7, 'b']) await email({ name }).catch(() => undefined);
  });
  const { outcome, target } = await play({ saga, tools });
  expect([outcome.unsent, target.effects]).toMatchObject([[{ step: 1 }], ['+b']]);
});

test('a seed gives the same run again, and so do its faults', async () => {
  const input = [[['keyed a', 'lookedUp b'], ['upsert c']], 'blind d', 'throw'];
  const first = await play({ saga: script, tools, input }, { seed: 7, faultRate: 0.5 });
  expect(first.faults.length).toBeGreaterThan(2);
  for (const options of [{ faultRate: 0.5 }, { faults: first.faults }]) {
    expect((await play({ saga: script, tools, input }, { seed: 7, ...options })).trace).toEqual(first.trace);
  }
});

describe('like Temporal', () => {
  /** A model that never says the same thing twice. */
  const fickle = () => {
    let asked = 0;
    return agentOf(({ turn }) => (turn < 2 ? call('keyed', `${++asked}`) : abort));
  };

  test("a crash loses a model's reply that was not yet recorded, and nothing was sent for it", async () => {
    const { target } = await play({ agent: fickle(), input: 'Go.' }, { faults: ['turn 2: crash after'] });
    expect(target.effects).toEqual(['+1', '+3', '-3', '-1']);
  });

  test('a crash loses every local result since the last write', async () => {
    const input = ['search x', 'keyed a', 'search y', 'search z'];
    const { target } = await play({ saga: script, tools, input }, { faults: ['search#3: crash after'] });
    const requests = target.requests.map(({ operation }) => operation);
    expect(requests).toEqual(['read x', '+a', 'read y', 'read z', 'read y', 'read z']);
  });

  test('a cancel during a model call is seen only after the write that follows', async () => {
    const { target, outcome } = await play({ agent: fickle(), input: 'Go.' }, { faults: ['turn 1: cancel'] });
    expect([outcome.reason.kind, target.effects]).toEqual(['cancelled', ['+1', '-1']]);
  });

  test('a workflow does not close over a cancel that it has not seen', async () => {
    const agent = agentOf([call('keyed', 'a'), 'Done.']);
    const { target, outcome } = await play({ agent, input: 'Go.' }, { faults: ['turn 2: cancel'] });
    expect([outcome.status, target.effects]).toEqual(['rolled_back', ['+a', '-a']]);
  });

  test('saga code that takes another path in a replay is found out', async () => {
    let runs = 0;
    const saga = defineSaga()((steps) => steps[++runs === 1 ? 'keyed' : 'upsert']({ name: 'a' }));
    await expect(play({ saga, tools }, { faults: ['keyed: crash after'] })).rejects.toThrow('has to be deterministic');
  });
});

test("a model's repeat is not sent, and its script keeps its place", async () => {
  const agent = agentOf([call('keyed', 'a'), call('keyed', 'b'), { tool: 'finish', args: { output: 'Done.' } }]);
  const { target, steps, outcome } = await play({ agent, input: 'Go.' }, { faults: ['turn 2: repeats'] });
  expect(steps.map(({ state }) => state)).toEqual(['applied', 'failed', 'applied']);
  expect([outcome.status, target.effects]).toEqual(['committed', ['+a', '+b']]);
});

test('a conversation gets each message after the reply to the one before, and its hooks run', async () => {
  const heard = [];
  const replies = [{ tool: 'ask_user', args: { question: 'Which?' } }, call('keyed', 'a'), 'Done.', 'You are welcome.'];
  const agent = agentOf([], { confirmWrites: true, onOutcome: ({ reply }) => heard.push(reply) });
  const run = await play({ agent, model: scriptedModel(replies), messages: ['Book.', 'That one.', 'Thanks.'] });
  expect(run.replies).toEqual(['Which?', 'Please confirm before I go on.', 'Done.', 'You are welcome.']);
  expect(heard).toEqual(['Done.', 'You are welcome.']);
  expect(run.target.effects).toEqual(['+a']);
});

test("an operator of the user's own can answer otherwise, or not at all", async () => {
  const scenario = { saga: script, tools, input: ['keyed a', 'throw'] };
  const faults = ['undo keyed: refused'];
  const left = await play(scenario, { faults, operator: () => ({ action: 'leave' }) });
  expect([left.outcome.status, left.target.effects]).toEqual(['partial', ['+a']]);
  const stuck = await play(scenario, { faults, operator: () => undefined });
  expect(stuck).toMatchObject({ outcome: undefined, questions: [{ kind: 'compensation_failed' }] });
  await expect(play(scenario, { faults, operator: () => ({ action: 'applied' }) })).rejects.toThrow('takes: retry');
});

const oneWrite = { saga: script, tools, input: ['blind a'] };

test.each([
  ['a fault at no point', oneWrite, { faults: ['blnd: refused'] }, /never struck.*points: "blind", "the commit"/],
  ['a fault of no kind', oneWrite, { faults: ['blind: delivered twice'] }, /"blind" takes one of these.*reply lost/],
  ['an unknown option', oneWrite, { fault: [] }, /Unrecognized key: "fault"/],
  ['a saga without tools', { saga: script }, {}, /`saga` and `tools` go together/],
  ['a plain function', { saga: async () => 1, tools }, {}, /expected a saga from defineSaga/],
  ['invalid input', { saga: validated, tools, input: {} }, {}, /refused. Invalid input for the saga: name/],
  ["Temporal's sleep", { saga: defineSaga()(() => sleep(1)), tools }, {}, /use `sleep` from the saga's third argument/],
])('%s is refused by name', async (_, scenario, options, message) => {
  await expect(play(scenario, options)).rejects.toThrow(message);
});

test('a saga that sleeps for ever is stopped before its history would overflow', async () => {
  const saga = defineSaga()(async ({ keyed }, _, task) => {
    for (await keyed({ name: 'a' }); ;) await task.sleep('1s');
  });
  const { outcome, target } = await play({ saga, tools });
  expect([outcome.reason.code, target.effects]).toEqual(['history', ['+a', '-a']]);
});

test("a look-up is told when the write was sent by the tool's own clock", async () => {
  const started = Date.now();
  const { target } = await play(
    { saga: script, tools, input: ['wait 3600000', 'lookedUp a'] },
    { faults: ['lookedUp: reply lost'] },
  );
  const sentAt = target.requestsFor('?+a')[0].sentAt.getTime();
  expect([sentAt >= started, sentAt <= target.requests[0].at]).toEqual([true, true]);
});
