import { describe, expect, test } from '@jest/globals';
import { defineAgent, defineTool } from 'backstitch';
import { z } from 'zod';
import { operator, questionOf, statesOf, useEngine } from '../support/harness.js';
import { abort, builtIn, call, finish, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, targetOf, tools } from '../support/target.js';

const act = (operation, call, subject) => targetOf(call.taskId).write(operation, call, {}, subject);
const refund = defineTool({
  description: {
    summary: 'Refund an order.',
    useWhen: 'it was paid',
    avoidWhen: 'it has shipped',
    returns: 'the refund',
  },
  input: z
    .object({
      order: z.string(),
      cents: z.number().int(),
      limit: z.number().default(1000),
      memo: z.string().optional(),
    })
    .refine(({ cents, limit }) => cents <= limit, { path: ['cents'], error: 'must be at most limit' }),
  examples: [{ order: 'o-1', cents: 5 }],
  identity: ['order'],
  wording: ['memo'],
  execute: (input, call) => act(`+${input.order}`, call, input),
  compensate: ({ input }, call) => act(`-${input.order}`, call),
});
const all = {
  ...tools,
  refund,
  guarded: { ...tools.keyed, requires: ['search'] },
  adminOnly: { ...tools.keyed, availableTo: ({ role }) => role.admin },
};
const agent = (name, rest) => defineAgent({ name, model: modelFor, tools: all, ...rest });

const judged = [];
const VERDICTS = {
  denied: { deny: 'not on a Sunday' },
  user: { ask: 'user' },
  operator: { ask: 'operator', reason: 'It is large.' },
  vague: undefined,
};
const engine = useEngine({
  tools: all,
  agents: [
    agent('plain'),
    agent('policed', {
      policy(proposed) {
        judged.push(proposed);
        if (proposed.input.name === 'crash') throw new Error('The policy is broken.');
        return proposed.input.name in VERDICTS ? VERDICTS[proposed.input.name] : 'allow';
      },
    }),
    agent('careful', { confirmWrites: true, idleTimeout: '5s' }),
    agent('unsure', {
      statesConfidence: true,
      policy: ({ confidence }) => (confidence < 0.8 ? { deny: 'too unsure' } : 'allow'),
    }),
    agent('grouped', {
      tools: { search: tools.search },
      groups: { billing: { description: 'Money.', tools: { refund } } },
    }),
    agent('offering', {
      model: (context) => ({
        ...modelFor(context),
        doGenerate: (options) => ((engine.offered = options), modelFor(context).doGenerate(options)),
      }),
    }),
  ],
});
const scripted = scriptedTasks(engine);
const refunding = (args) => ({ tool: 'refund', args: { order: 'o', cents: 5, ...args } });
const lastResult = (scenes) => scenes.at(-1).results.at(-1);

describe('arguments', () => {
  test('the model is shown the whole description, with its examples, at a low temperature', async () => {
    await scripted('Done.').run('offering');
    const { description, inputSchema } = engine.offered.tools.find(({ name }) => name === 'refund');
    expect(description).toBe(
      'Refund an order.\nUse when: it was paid\nDo not use when: it has shipped\nReturns: the refund\nExample: {"order":"o-1","cents":5}',
    );
    expect(inputSchema).toMatchObject({ type: 'object', required: ['order', 'cents'] });
    expect(engine.offered.temperature).toBe(0.2);
  });

  test('slips are mended without a turn, and recorded', async () => {
    const { run, target, handle, scenes } = scripted(refunding({ cents: '250', memo: null }), 'Done.');
    await run();
    expect(scenes).toHaveLength(2);
    expect(target.requests[0].subject).toEqual({ order: 'o', cents: 250, limit: 1000 });
    expect((await handle.status()).steps[0].mended).toEqual(['cents: unquoted', 'memo: null, read as absent']);
  });

  test('the model is told the field, the value and what was expected, for a cross-field rule too', async () => {
    const { run, target, scenes } = scripted(refunding({ order: 7 }), refunding({ cents: 2000 }), refunding(), 'Done.');
    expect((await run()).status).toBe('committed');
    expect(scenes[2].results.map(({ message }) => message)).toEqual([
      expect.stringMatching(/order: .*expected string.*\(got 7\)/),
      expect.stringContaining('cents: must be at most limit (got 2000)'),
    ]);
    expect(target.effects).toEqual(['+o']);
  });

  test('after two repairs that are still invalid, the task rolls back', async () => {
    const { run, target, scenes } = scripted(call('keyed', 'a'), ...[1, 2, 3, 4].map((order) => refunding({ order })));
    expect((await run()).reason).toMatchObject({ kind: 'limit', code: 'repairs' });
    expect(scenes).toHaveLength(4);
    expect(scenes[3].notices).toEqual([expect.stringContaining('invalid too')]);
    expect(target.effects).toEqual(['+a', '-a']);
  });
});

describe('the policy', () => {
  test('sees each call with its parsed input and the context', async () => {
    const { run, id } = scripted(call('search', 'x'), refunding({ cents: '5' }), 'Done.');
    await run('policed');
    expect(judged.filter(({ context }) => context.script === id)).toMatchObject([
      { tool: 'search', effect: 'read' },
      { tool: 'refund', effect: 'write', input: { cents: 5, limit: 1000 } },
    ]);
  });

  test.each([
    ['denied', 'not on a Sunday'],
    ['crash', 'the policy failed'],
    ['vague', "neither 'allow'"],
  ])('a call that is "%s" is not run, and the model is told why', async (name, why) => {
    const { run, target, scenes } = scripted(call('keyed', name), abort);
    await run('policed');
    expect(lastResult(scenes)).toMatchObject({ status: 'error', message: expect.stringContaining(why) });
    expect(target.requests).toEqual([]);
  });

  test("can ask an operator before a write, and a user's answer does not stand in", async () => {
    const { start, handle, target } = scripted(call('keyed', 'operator'), 'Done.');
    await start('policed');
    const question = await questionOf(handle);
    expect(question).toMatchObject({ kind: 'approval', reason: 'It is large.' });
    await expect(handle.confirm(question.id, { confirmed: true })).rejects.toThrow('must be one of: approve, deny');
    expect(target.requests).toEqual([]);
    await handle.approve(question.id, operator);
    await handle.result();
    expect(target.effects).toEqual(['+operator']);
  });

  test("an irreversible call that the user has confirmed still needs the operator's approval", async () => {
    const { start, handle, target } = scripted(call('email', 'user'), 'Done.');
    await start('policed');
    const confirmation = await questionOf(handle);
    expect((await handle.status()).state).toBe('awaiting_user');
    await handle.confirm(confirmation.id, { confirmed: true });
    const approval = await questionOf(handle);
    expect([confirmation.kind, approval.kind, target.effects]).toEqual(['confirmation', 'approval', []]);
    await handle.approve(approval.id, operator);
    await handle.result();
    expect(target.effects).toEqual(['+user']);
  });

  test('confirmWrites asks before each write and no read, and silence rolls back', async () => {
    const { start, handle, target, scenes } = scripted(
      call('search', 'x'),
      call('keyed', 'a'),
      call('keyed', 'b'),
      call('keyed', 'c'),
    );
    await start('careful');
    await handle.confirm((await questionOf(handle)).id, { confirmed: true });
    await handle.confirm((await questionOf(handle)).id, { confirmed: false });
    expect((await handle.result()).reason.kind).toBe('idle');
    expect(lastResult(scenes).message).toContain('declined by the user');
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('can set a threshold on stated confidence, which never reaches the tool', async () => {
    const stating = (name, _confidence) => ({ tool: 'keyed', args: { name, _confidence } });
    const { run, target } = scripted(stating('a', 0.5), stating('b'), stating('c', 90), stating('d', '0.9'), finish());
    await run('unsure');
    expect(target.requests.map(({ subject }) => subject)).toEqual([{ name: 'd' }]);
  });
});

describe('which tools can be called', () => {
  test.each([
    [{ admin: true }, ['+a']],
    [{ admin: false }, []],
    [undefined, []],
  ])('with the role %j, a tool is shown and run only if it is available', async (role, effects) => {
    const { run, target, scenes } = scripted(call('adminOnly', 'a'), finish());
    await run('plain', { context: { role } });
    expect(target.effects).toEqual(effects);
    expect(scenes[0].tools.includes('adminOnly')).toBe(effects.length > 0);
    expect(scenes[1].results[0].message).not.toContain('adminOnly');

    const saga = engine.newTask();
    await saga.run('script', ['adminOnly a'], { context: { role } });
    expect(saga.target.effects).toEqual(effects);
  });

  test('a tool that requires another runs only once that has succeeded', async () => {
    const { run, target, scenes } = scripted(
      call('guarded', 'a'),
      [call('search', 'x'), call('guarded', 'b')],
      [call('search', 'nothing'), call('guarded', 'b')],
      [call('search', 'y'), call('guarded', 'c')],
      finish(),
    );
    target.on('read x', fault.reject).on('read nothing', () => []);
    await run();
    expect(scenes[1].results[0].message).toContain('search has to succeed first');
    expect(target.effects).toEqual(['+c']);
  });

  test('the tools of a group are offered, and run, only once the model has opened it', async () => {
    const { run, target, scenes } = scripted(
      refunding(),
      builtIn('open_tools', { group: 'billing' }),
      refunding(),
      'Done.',
    );
    await run('grouped');
    expect(scenes.map(({ tools }) => tools.includes('refund'))).toEqual([false, false, true, true]);
    expect(target.effects).toEqual(['+o']);
  });
});

describe('repeats', () => {
  test('with an identity, a reworded repeat gets the earlier result, and a conflicting one is refused', async () => {
    const { run, target, scenes, handle } = scripted(
      refunding({ memo: 'late' }),
      refunding({ memo: 'it was late' }),
      refunding({ cents: 6 }),
      finish(),
    );
    await run();
    expect(scenes[3].results.slice(1)).toMatchObject([
      { status: 'success', result: { id: 'o-1' }, message: expect.stringContaining('Not run again: step 1') },
      { status: 'error', message: expect.stringContaining('conflicts with refund, step 1') },
    ]);
    expect(await statesOf(handle)).toEqual(['applied', 'reused', 'failed']);
    expect(target.effects).toEqual(['+o']);
  });

  test('with none, an exact repeat runs only when the model confirms it, and then once', async () => {
    const again = call('keyed', 'a');
    const confirm = builtIn('confirm_repeat', { tool: 'keyed' });
    const { run, target, scenes } = scripted([confirm, again], again, [confirm, again, again], finish());
    await run();
    expect(scenes[3].results.map(({ status }) => status)).toEqual([
      'error',
      'success',
      'error',
      'success',
      'success',
      'error',
    ]);
    expect(scenes[2].results[2].message).toContain('repeats keyed, step 1');
    expect(target.effects).toEqual(['+a', '+a']);
  });

  test('a queued call is not queued twice', async () => {
    const { run, target } = scripted(call('emailUnasked', 'm'), call('emailUnasked', 'm'), finish());
    await run();
    expect(target.effects).toEqual(['+m']);
  });

  test('after an undo, the same action is new', async () => {
    const both = [refunding(), call('keyed', 'a')];
    const { run, target } = scripted(both, builtIn('undo', { steps: 2 }), both, 'Done.');
    expect((await run()).status).toBe('committed');
    expect(target.effects).toEqual(['+o', '+a', '-a', '-o', '+o', '+a']);
  });
});

test('a confirmed repeat does not outlive an undo', async () => {
  const write = call('keyed', 'a');
  const confirm = builtIn('confirm_repeat', { tool: 'keyed' });
  const { run, target } = scripted(write, write, confirm, builtIn('undo', { steps: 1 }), write, write, finish());
  await run();
  expect(target.effects).toEqual(['+a', '-a', '+a']);
});
