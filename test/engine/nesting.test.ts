import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { agentTool, defineAgent, sagaTool } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';
import { operator, questionOf, useEngine } from '../support/harness.js';
import { abort, builtIn, call, finish, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, gate, tools } from '../support/target.js';
import * as workflows from '../support/workflows.js';

const { keyed, search, email, emailUnasked, payout, note } = tools;
const edit = { ...keyed, locks: ({ name }) => `nested:${name.toLowerCase()}` };

/** Its request is a list of its replies, as JSON. */
const obedient = scriptedModel(({ input, turn, tools }) => {
  const reply = JSON.parse(input)[turn];
  return reply === 'tools' ? tools.join() : reply;
});
const nest = (definition) =>
  agentTool(defineAgent({ name: 'inner', model: obedient, ...definition }), { description: 'Helps.' });
const saga = (name) =>
  sagaTool(workflows, name, {
    description: 'Runs.',
    input: z.object({ moves: z.array(z.any()) }),
    tools: { keyed, search, email, payout, note },
  });

const verified = [];
const own = {
  keyed,
  edit,
  helper: nest({ tools: { keyed, edit, search, emailUnasked, note, routine: saga('moves') } }),
  checked: nest({
    tools: { keyed },
    verify: ({ ledger }) => (verified.push(ledger.steps.map(({ tool }) => tool)), false),
  }),
  routine: saga('moves'),
  cached: { ...search, cache: true },
  exclusive: { ...saga('moves'), locks: () => 'nested:shared', lockWait: 300 },
  hasty: saga('callsAfterItsEnd'),
  zombie: saga('outlivesItself'),
};
const seen = [];
const agent = (name, rest) => defineAgent({ name, model: modelFor, tools: own, ...rest });
const policy = ({ tool, within, input }) => (
  seen.push([...within, tool].join('/')),
  input.name === 'forbidden' ? { deny: 'No.' } : 'allow'
);
const engine = useEngine({
  agents: [
    agent('plain'),
    agent('thrifty', { limits: { calls: 4 } }),
    agent('guarded', { policy }),
    agent('careful', { confirmWrites: true }),
  ],
});
const scripted = scriptedTasks(engine);

const ask = (tool, ...replies) => ({ tool, args: { request: JSON.stringify(replies) } });
const routine = (...moves) => ({ tool: 'routine', args: { moves } });
const lastResult = (scenes) => scenes.at(-1).results.at(-1);

test("the parent's rollback undoes nested writes in one reverse order, and their held calls never go out", async () => {
  const { run, target, handle } = scripted(
    call('keyed', 'a'),
    ask('helper', call('keyed', 'b'), routine('keyed c'), call('emailUnasked', 'm'), 'Done.'),
    routine('keyed d', 'email n'),
    abort,
  );
  expect(await run()).toMatchObject({
    status: 'rolled_back',
    unsent: [{ tool: 'helper.emailUnasked' }, { tool: 'routine.email' }],
  });
  expect(target.effects.join(' ')).toBe('+a +b +c +d -d -c -b -a');
  expect((await handle.status()).steps.find(({ tool }) => tool === 'helper.routine.keyed')).toMatchObject({
    step: 5,
    within: 4,
  });
  const calls = (await handle.status()).steps.filter(({ effect }) => effect === 'nested');
  expect(calls.map(({ state }) => state)).toEqual(['undone', 'undone', 'undone']);
});

test("a nested held call waits for the parent's commit, a late rollback undoes the rest, and locks are shared", async () => {
  const { run, target, handle, scenes } = scripted(
    call('edit', 'a'),
    ask('helper', call('edit', 'A'), call('emailUnasked', 'm'), 'tools'),
    call('keyed', 'b'),
    'Done.',
  );
  expect((await run()).status).toBe('committed');
  expect(scenes[2].results[1].result).toMatch(
    /^keyed,edit,search,emailUnasked,note,routine,finish,abort,undo,hand_over/,
  );
  await engine.watched(await handle.rollback(operator)).result();
  expect(target.effects.join(' ')).toBe('+a +A +b +m -b -A -a');
});

test.each([
  [
    'an agent that aborts',
    ask('helper', call('keyed', 'b'), call('emailUnasked', 'm'), call('note', 'n'), abort),
    '+b +n -b',
    /aborted.*meant to stay, and do: helper.note/,
  ],
  ['an agent whose verify fails', ask('checked', call('keyed', 'b'), 'Done.'), '+b -b', /verify returned false/],
  ['a saga that throws', routine('keyed b', 'email m', 'keyed c', 'throw'), '+b +c -c -b', /changed its mind/],
])('%s is undone alone, and the parent has to say what it wants', async (_, nested, effects, message) => {
  const { run, target, scenes } = scripted(call('keyed', 'a'), nested, 'Done.', finish());
  expect(await run()).toMatchObject({ status: 'committed', failed: [{ tool: nested.tool }] });
  expect(target.effects.join(' ')).toBe(`+a ${effects}`);
  expect([lastResult(scenes).message, scenes.at(-1).notices[0]]).toEqual([
    expect.stringMatching(message),
    expect.stringContaining('did not go through'),
  ]);
  expect(verified.flat()).not.toContain('checked.keyed');
});

test('a saga that fails past an irreversible call stops the task, and an operator is asked', async () => {
  const { start, handle, target } = scripted(routine('keyed a', 'payout p', 'throw'), finish());
  await start();
  await handle.approve((await questionOf(handle)).id, operator);
  const question = await questionOf(handle);
  await handle.resolve(question.id, { action: 'rollback', ...operator });
  expect([question.kind, (await handle.result()).status, target.effects.join(' ')]).toEqual([
    'past_no_return',
    'partial',
    '+a +p -a',
  ]);
});

test("when a saga's held call is denied, it is undone after all that came later, and no read is used again", async () => {
  const read = call('cached', 'r');
  const { start, handle, target, scenes } = scripted(
    call('keyed', 'a'),
    routine('keyed b', 'email m'),
    call('keyed', 'c'),
    read,
    'Done.',
    read,
    finish(),
  );
  await start();
  await handle.deny((await questionOf(handle)).id, operator);
  expect([(await handle.result()).status, target.effects.join(' ')]).toEqual(['committed', '+a +b +c -c -b']);
  expect(scenes.at(-1).notices[0]).toContain('these were undone: keyed, step 5; routine, step 2.');
  expect(target.requestsFor('read r')).toHaveLength(2);
});

test('a write that the parent has made is a repeat for a nested agent', async () => {
  const { run, target } = scripted(call('keyed', 'a'), ask('helper', call('keyed', 'a'), finish()), 'Done.');
  expect([(await run()).status, target.effects]).toEqual(['committed', ['+a']]);
});

test('a conversation outlives a saga that calls a tool after its request has committed', async () => {
  const { send, target } = scripted({ tool: 'hasty', args: { moves: [] } }, 'Done.', 'Hello.');
  await send('Go.');
  await sleep(1500);
  expect([(await send('Hello?')).text, target.effects]).toEqual(['Hello.', []]);
});

test("a late rollback takes a nested call's own locks again", async () => {
  const [early, holder] = [
    scripted({ tool: 'exclusive', args: { moves: ['keyed a'] } }, 'Done.'),
    scripted(call('edit', 'shared'), 'Done.'),
  ];
  await early.run();
  const slow = gate();
  holder.target.on('+shared', slow);
  await holder.start();
  await slow.reached;
  const question = await questionOf(engine.watched(await early.handle.rollback(operator)));
  slow.open();
  expect([question.kind, early.target.effects]).toEqual(['resource_locked', ['+a']]);
});

test("a failed saga's other branches send nothing more, while the task goes on", async () => {
  const { run, target } = scripted({ tool: 'zombie', args: { moves: [] } }, call('keyed', 'a'), finish());
  target.on('+slow', fault.landAfter(300));
  expect([(await run()).status, target.effects]).toEqual(['committed', ['+slow', '-slow', '+a']]);
});

test('a saga that calls a tool after it has returned rolls the task back', async () => {
  const { run, target } = scripted({ tool: 'hasty', args: { moves: [] } }, call('keyed', 'a'), 'Done.');
  target.on('+a', fault.landAfter(2000));
  expect([(await run()).reason.message, target.effects]).toEqual([
    expect.stringContaining('An await is missing'),
    ['+a', '-a'],
  ]);
});

test('a cancel during a nested write undoes everything', async () => {
  const { start, handle, target } = scripted(
    call('keyed', 'a'),
    ask('helper', routine('keyed b', 'keyed c'), 'Done.'),
    'Done.',
  );
  const slow = gate();
  target.on('+b', slow);
  await start();
  await slow.reached;
  await handle.cancel();
  slow.open();
  expect([(await handle.result()).reason.kind, target.effects.join(' ')]).toEqual(['cancelled', '+a +b -b -a']);
});

test('a second call of a saga is a repeat, until undo has taken the first back as one step', async () => {
  const charge = routine('keyed a', 'note n', 'keyed b');
  const { run, target, scenes } = scripted(charge, charge, builtIn('undo', { steps: 1 }), charge, 'Done.');
  await run();
  expect([scenes[2].results[1].code, target.effects.join(' ')]).toEqual(['repeat', '+a +n +b -b -a +a +n +b']);
});

test.each([
  ['an agent', ask('helper', ...'abcdef'.split('').map((name) => call('keyed', name)), 'Done.')],
  ['a saga', routine(...'abcdef'.split('').map((name) => `keyed ${name}`))],
])("the parent's limits cover %s", async (_, nested) => {
  const { run, target } = scripted(nested, nested, nested);
  expect((await run('thrifty')).reason).toMatchObject({ kind: 'limit', code: 'calls' });
  expect(target.effects.join(' ')).toBe('+a +b +c -c -b -a');
});

test("the parent's policy sees nested calls, and a model cannot call a nested tool by its name", async () => {
  const { run, target } = scripted(ask('helper', routine('keyed forbidden'), abort), call('helper.keyed', 'a'), abort);
  await run('guarded');
  expect([seen, target.effects]).toEqual([['helper', 'helper/routine', 'helper/routine/keyed'], []]);
});

test("the user confirms a saga once and a nested agent's each write, and a new message takes a nested call back", async () => {
  const { send, target } = scripted(
    routine('keyed a', 'keyed b'),
    ask('helper', call('keyed', 'c'), call('keyed', 'd'), 'Done.'),
    finish('Left out.'),
  );
  const asked = [];
  const confirm = ({ confirmations: [{ id, tool }] }) => (
    asked.push(tool),
    send({ confirm: { id, confirmed: true } }, 'careful')
  );
  await confirm(await confirm(await send('Go.', 'careful')));
  expect((await send('Stop that.', 'careful')).text).toBe('Left out.');
  expect([asked, target.effects.join(' ')]).toEqual([['routine', 'helper.keyed'], '+a +b +c -c']);
});

test.each([
  ["a saga's own nested tool", { tools: { helper: own.helper } }, 'only an agent can call'],
  [
    'an option that has no meaning',
    { agents: [agent('a', { tools: { helper: { ...own.helper, timeout: 5 } } })] },
    'takes no `timeout`',
  ],
  ['a saga that the worker does not have', { agents: [agent('a')], workflowBundle: undefined }, 'has to export it'],
])('%s is refused at the start', async (_, options, why) => {
  await expect(engine.startWorker(options)).rejects.toThrow(why);
});
