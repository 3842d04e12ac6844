import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { eventually, operator, questionOf, useEngine } from '../support/harness.js';
import { abort, builtIn, call, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, retry, tools } from '../support/target.js';

const hooked = [];
const tokens = [];
let hookBroken = false;
const costly = (context) => ({
  ...modelFor(context),
  doGenerate: async (options) => ({
    ...(await modelFor(context).doGenerate(options)),
    usage: { inputTokens: { total: 200 }, outputTokens: { total: 50 } },
  }),
});
/** Its first stream breaks off after one piece of text. */
const stuttering = (context) => ({
  ...modelFor(context),
  async doStream(options) {
    if (tokens.length > 0) return modelFor(context).doStream(options);
    return { stream: ReadableStream.from([{ type: 'text-delta', id: 't', delta: 'Er, ' }]) };
  },
});
const agent = (name, rest) => defineAgent({ name, model: modelFor, retry, tools, ...rest });
const engine = useEngine({
  agents: [
    agent('plain'),
    agent('few-turns', { limits: { turns: 5 } }),
    agent('few-calls', { limits: { calls: 5 } }),
    agent('few-tokens', { limits: { tokens: 1250 }, model: costly }),
    agent('hooked', {
      replies: { rolled_back: ({ language }) => (language === 'pt' ? 'Desculpe.' : 'Sorry.') },
      onOutcome(event) {
        hooked.push(event);
        if (hookBroken) throw new Error('The hook is down.');
      },
    }),
    agent('streaming', {
      model: stuttering,
      onToken: (token) => (tokens.push(token), Promise.reject(new Error('Nobody listens.'))),
    }),
  ],
});
const scripted = scriptedTasks(engine);
const undo = (steps) => builtIn('undo', { steps });
const handOver = builtIn('hand_over', { reason: 'They want a manager.' });

describe('undo', () => {
  test('takes back the latest writes and queued calls, newest first, and the task goes on', async () => {
    const work = [
      call('keyed', 'a'),
      call('keyed', 'b'),
      call('note', 'n'),
      call('emailUnasked', 'm'),
      call('keyed', 'c'),
      call('search', 'x'),
    ];
    const { run, target } = scripted(work, undo(3), call('keyed', 'd'), 'Done.');
    expect((await run()).status).toBe('committed');
    expect(target.effects).toEqual(['+a', '+b', '+n', '+c', '-c', '-b', '+d']);
  });

  test('does not undo a write a second time in a later rollback, nor more than there is', async () => {
    const { run, target, scenes } = scripted([call('keyed', 'a'), call('keyed', 'b')], undo(1), undo(2), abort);
    await run();
    expect(scenes[3].results.at(-1).message).toContain('Nothing was undone');
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('that fails escalates, and a write that is left means that the task cannot commit', async () => {
    const { start, target, handle } = scripted([call('keyed', 'a'), call('keyed', 'b')], undo(1), 'Done.');
    target.on('-b', fault.reject);
    await start();
    await handle.resolve((await questionOf(handle)).id, { action: 'leave', ...operator });
    expect(await handle.result()).toMatchObject({ status: 'partial', leftovers: [{ step: 2 }] });
    expect(target.effects).toEqual(['+a', '+b', '-a']);
  });
});

describe('a handover', () => {
  test('with no writes ends at once, and returns the transcript', async () => {
    const { reason, transcript } = await scripted(call('search', 'x'), handOver).run();
    expect(reason).toMatchObject({ kind: 'handover', message: expect.stringContaining('They want a manager.') });
    expect(transcript).toMatchObject([
      { role: 'user', text: 'Go.' },
      { role: 'tool', step: { tool: 'search', state: 'read' } },
      { role: 'assistant', text: expect.stringContaining('passing this on') },
    ]);
  });

  test.each([
    ['leave', 'partial', ['+a']],
    ['rollback', 'rolled_back', ['+a', '-a']],
  ])('with writes asks an operator, whose "%s" ends it as %s', async (action, status, effects) => {
    const { start, handle, target } = scripted([call('keyed', 'a'), call('emailUnasked', 'm')], handOver);
    await start();
    const question = await questionOf(handle);
    expect([question.kind, target.effects]).toEqual(['handover', ['+a']]);
    await handle.resolve(question.id, { action, ...operator });
    expect((await handle.result()).status).toBe(status);
    expect(target.effects).toEqual(effects);
  });
});

describe('breakers', () => {
  const cycling = (...names) => ({
    everyTurn: ({ turn }) => (turn === 0 ? call('keyed', 'a') : call('search', names[turn % names.length])),
  });

  test.each([[['x']], [['x', 'y']], [['x', 'y', 'z']]])(
    'a cycle of %j is warned once, and then rolled back with its chain',
    async (names) => {
      const { run, target, scenes } = scripted(cycling(...names));
      const { reason } = await run();
      expect(reason).toMatchObject({ kind: 'limit', code: 'no_progress' });
      expect(reason.chain).toHaveLength(1 + 2 * names.length + 3);
      expect(reason.chain[0]).toBe('keyed, step 1, {"name":"a"}: done');
      expect(scenes.at(-1).notices).toEqual([expect.stringContaining('You are repeating calls')]);
      expect(target.effects).toEqual(['+a', '-a']);
    },
  );

  test('a poll whose result changes, and a check after each write, are progress', async () => {
    const replies = Array.from({ length: 8 }, (_, n) => [call('keyed', `${n}`), call('search', 'cart')]).flat();
    const { run, target, scenes } = scripted(...replies, ...Array(8).fill(call('search', 'job')), 'Done.');
    let percent = 0;
    target.always('read job', () => ({ percent: percent++ }));
    expect((await run()).status).toBe('committed');
    expect(scenes.at(-1).notices).toEqual([]);
  });

  test.each(['turns', 'calls', 'tokens'])('the cap on %s warns once, and then rolls back', async (cap) => {
    const { run, target, scenes } = scripted({ everyTurn: ({ turn }) => call(turn ? 'search' : 'keyed', `${turn}`) });
    expect((await run(`few-${cap}`)).reason).toMatchObject({ kind: 'limit', code: cap });
    expect(scenes.map(({ notices }) => notices.length)).toEqual([0, 0, 0, 0, 1]);
    expect(target.effects).toEqual(['+0', '-0']);
  });

  test('the model is warned before the deadline', async () => {
    const { run, target } = scripted(call('keyed', 'a'), ({ notices }) => notices[0]);
    target.on('+a', fault.landAfter(8300));
    expect((await run('plain', { deadline: '10s' })).output).toContain('most of its time');
  });
});

describe('hooks', () => {
  const hookedFor = (id) => hooked.filter(({ taskId }) => taskId === id);

  test('onOutcome gets the outcome, and the fallback reply as the developer worded it', async () => {
    const { run, id } = scripted(call('keyed', 'a'), abort);
    await run('hooked', { context: { language: 'pt' } });
    const event = await eventually(() => hookedFor(id)[0]);
    expect(event).toMatchObject({
      outcome: { status: 'rolled_back' },
      reply: 'Desculpe.',
      context: { language: 'pt' },
    });
  });

  test('one that is broken does not hold up the result, and is tried under one key until it works', async () => {
    hookBroken = true;
    const { run, id } = scripted('Done.');
    expect((await run('hooked')).status).toBe('committed');
    await eventually(() => hookedFor(id).length > 0);
    const failures = hookedFor(id).length;
    hookBroken = false;
    await eventually(() => hookedFor(id).length > failures);
    await sleep(2500);
    expect(hookedFor(id)).toHaveLength(failures + 1);
    expect(new Set(hookedFor(id).map(({ key }) => key)).size).toBe(1);
  });

  test('tokens are marked with their attempt, and a hook that fails does not matter', async () => {
    const { run, target } = scripted(call('keyed', 'a'), 'It is booked.');
    expect((await run('streaming')).output).toBe('It is booked.');
    expect(tokens.map(({ turn, text }) => [turn, text])).toEqual([
      [1, 'Er, '],
      [2, 'It '],
      [2, 'is '],
      [2, 'booked.'],
    ]);
    expect(new Set(tokens.map(({ attempt }) => attempt)).size).toBe(2);
    expect(target.effects).toEqual(['+a']);
  });
});

test('onOutcome also fires when the task escalates, with the reply that the user got', async () => {
  const { start, id, target, handle } = scripted(call('keyed', 'a'), abort);
  target.on('-a', fault.reject);
  await start('hooked');
  const { escalation, reply } = await eventually(() => hooked.find(({ taskId }) => taskId === id));
  expect([escalation.kind, reply]).toEqual(['compensation_failed', expect.stringContaining('not finished yet')]);
  await handle.resolve(escalation.id, { action: 'retry', ...operator });
  await eventually(() => hooked.some(({ taskId, outcome }) => taskId === id && outcome?.status === 'rolled_back'));
});
