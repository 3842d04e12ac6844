import { describe, expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { historyText, useEngine } from '../support/harness.js';
import { abort, builtIn, call, finish, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, gate, tools } from '../support/target.js';

const CHECKS = {
  odd: { warning: 'The price is zero.' },
  refused: { error: 'Sold out.', code: 'sold_out' },
  none: 'empty',
};
const check = (_, { name }) => (name === 'crash' ? undefined.field : CHECKS[name]);
const all = {
  ...tools,
  checkedWrite: { ...tools.keyed, check },
  checkedRead: { ...tools.search, check, summarize: () => 'summed up', entities: () => ({ id: 'none' }) },
  cached: { ...tools.search, cache: true },
  summarised: { ...tools.search, summarize: ({ rows }) => `${rows.length} rows` },
  order: { ...tools.keyed, entities: ({ id }) => ({ orderId: id }) },
};
const agent = (name, limits) => defineAgent({ name, model: modelFor, tools: all, limits });
const engine = useEngine({ agents: [agent('plain'), agent('tight', { transcriptChars: 6000, resultChars: 500 })] });
const scripted = scriptedTasks(engine);
const lastResults = (scenes) => scenes.at(-1).results;

test("a turn's only read runs with the model's call, and is refused or retried like any other", async () => {
  const { run, target, scenes, workflow } = scripted(...['x', 'y', 'z'].map((name) => call('search', name)), 'Done.');
  target.on('read y', fault.reject).on('read z', fault.unavailable);
  await run();
  expect(target.requests.map(({ operation, attempt }) => `${operation} ${attempt}`)).toEqual([
    'read x 1',
    'read y 1',
    'read z 1',
    'read z 2',
  ]);
  const results = scenes.slice(1).map(({ results }) => results.at(-1));
  expect(results).toMatchObject([{ result: { found: 'x' } }, { code: 'declined' }, { result: { found: 'z' } }]);
  expect((await historyText(workflow)).match(/backstitch\.read/g)).toHaveLength(1);
});

describe('the shape of a result', () => {
  test.each([[[]], [{}], [''], [null], [undefined]])('a read that gives %j is empty', async (nothing) => {
    const { run, target, scenes } = scripted(call('search', 'x'), 'Done.');
    target.on('read x', () => nothing);
    await run();
    expect(lastResults(scenes)).toMatchObject([{ status: 'empty', message: 'It ran, and found nothing.' }]);
  });

  test('zero and false are results, and a write that returns nothing is a success', async () => {
    const { run, target, scenes } = scripted([call('search', 'x'), call('search', 'y'), call('keyed', 'a')], 'Done.');
    target
      .on('read x', () => 0)
      .on('read y', () => false)
      .on('+a', () => undefined);
    await run();
    expect(lastResults(scenes).map(({ status, result }) => [status, result])).toEqual([
      ['success', 0],
      ['success', false],
      ['success', null],
    ]);
  });

  test("a tool's check can warn, find a result empty, or find an error inside a success", async () => {
    const { run, target, scenes, handle } = scripted(
      [call('checkedRead', 'none'), call('checkedWrite', 'odd'), call('checkedWrite', 'crash'), finish()],
      call('checkedWrite', 'refused'),
      abort,
    );
    target.on('+refused', () => ({ ok: false }));
    await run();
    expect(lastResults(scenes)).toMatchObject([
      { status: 'empty', result: 'summed up' },
      { status: 'success', warning: 'The price is zero.' },
      { status: 'success', warning: expect.stringContaining("The tool's check failed") },
      { tool: 'finish', status: 'error', message: expect.stringContaining('needs a look first') },
      { status: 'error', code: 'sold_out' },
    ]);
    expect(scenes.at(-1).notices).toEqual([]);
    expect((await handle.status()).steps[1].warning).toBe('The price is zero.');
    expect(target.effects).toEqual(['+odd', '+crash', '-crash', '-odd']);
  });
});

describe('several calls in a turn', () => {
  test('reads run side by side, and a write waits for those before it', async () => {
    const { start, target, handle, scenes } = scripted(
      [call('search', 'x'), call('search', 'y'), call('keyed', 'a'), call('search', 'z')],
      'Done.',
    );
    const [x, y] = [gate(), gate(fault.reject)];
    target.on('read x', x).on('read y', y);
    await start();
    await Promise.all([x.reached, y.reached]);
    expect(target.requests).toHaveLength(2);
    y.open();
    x.open();
    await handle.result();
    expect(target.requests.slice(2).map(({ operation }) => operation)).toEqual(['+a', 'read z']);
    expect(lastResults(scenes).map(({ status }) => status)).toEqual(['success', 'error', 'success', 'success']);
  });

  test('a cached read is used again until the next write or undo, and only in its own task', async () => {
    const read = call('cached', 'x');
    for (const { run, target, scenes } of [1, 2].map(() =>
      scripted(read, read, call('keyed', 'a'), read, builtIn('undo', { steps: 1 }), read, 'Done.'),
    )) {
      await run();
      expect(target.requests.map(({ operation }) => operation)).toEqual(['read x', '+a', 'read x', '-a', 'read x']);
      expect(scenes[2].results[1].result).toEqual({ found: 'x' });
    }
  });
});

describe('long results', () => {
  const readOn = ({ results }) => {
    const [, ref, offset] = /ref "(\w+)"(?: and offset (\d+))?/.exec(results.at(-1).message) ?? [];
    return ref ? builtIn('read_result', { ref, offset }) : 'Done.';
  };

  test('are cut, marked, and can be paged to their end without splitting a character', async () => {
    const text = 'a' + '😀'.repeat(700);
    const { run, target, scenes } = scripted(call('search', 'x'), readOn, readOn, readOn);
    target.on('read x', () => text);
    await run('tight');
    const pages = lastResults(scenes);
    expect(pages[0].message).toContain('Cut: characters 0 to 499 of 1401');
    expect(pages.every(({ result }) => result.isWellFormed())).toBe(true);
    expect(pages.map(({ result }) => result).join('')).toBe(text);
    expect(target.requests).toHaveLength(1);
  });

  test("are replaced by the tool's summary, with the whole behind a reference", async () => {
    const { run, target, scenes } = scripted(
      call('summarised', 'x'),
      readOn,
      builtIn('read_result', { ref: 'r9' }),
      'Done.',
    );
    target.on('read x', () => ({ rows: [1, 2] }));
    await run();
    expect(lastResults(scenes)).toMatchObject([
      { result: '2 rows' },
      { result: '{"rows":[1,2]}' },
      { status: 'error' },
    ]);
  });
});

describe('what the model keeps seeing', () => {
  test('the latest entities, and after an undo the ones before it', async () => {
    const { run, scenes } = scripted(call('order', 'a'), call('order', 'b'), builtIn('undo', { steps: 1 }), 'Done.');
    await run();
    const shown = scenes.map(({ notices }) => /"orderId":"(.*)"/.exec(notices.at(-1))?.[1]);
    expect(shown).toEqual([undefined, 'a-1', 'b-2', 'a-1']);
  });

  test('trimming keeps the request, every standing write and whole turns, and seldom changes the prefix', async () => {
    let turn = 0;
    const { run, scenes, target } = scripted({
      everyTurn: () => (++turn > 40 ? 'Done.' : [call('keyed', `w${turn}`), call('search', `r${turn}`)]),
    });
    expect((await run('tight')).status).toBe('committed');
    expect(target.effects).toHaveLength(40);

    let prefixChanges = 0;
    for (const [index, { prompt, messages }] of scenes.entries()) {
      const text = JSON.stringify(prompt);
      expect(messages).toEqual(['Go.']);
      for (let write = 1; write <= index; write++) expect(text).toContain(`w${write}-${write}`);
      const idsOf = (type) =>
        prompt
          .flatMap(({ content }) => content)
          .filter((part) => part.type === type)
          .map((part) => part.toolCallId);
      expect(idsOf('tool-result')).toEqual(idsOf('tool-call'));
      expect(new Set(idsOf('tool-call')).size).toBe(idsOf('tool-call').length);
      if (index > 0 && !text.startsWith(JSON.stringify(scenes[index - 1].prompt).slice(0, -1))) prefixChanges++;
    }
    expect(Math.max(...scenes.map((scene) => scene.turn))).toBeLessThan(15);
    expect(prefixChanges).toBeGreaterThan(0);
    expect(prefixChanges).toBeLessThan(8);
  });
});

test("one turn's results together stay within the budget, and each can still be paged", async () => {
  const reads = Array.from({ length: 40 }, (_, n) => call('search', `${n}`));
  const { run, target, scenes } = scripted(reads, 'Done.');
  for (let n = 0; n < 40; n++) target.on(`read ${n}`, () => 'x'.repeat(11_000));
  await run();
  expect(JSON.stringify(scenes[1].prompt).length).toBeLessThan(130_000);
  expect(scenes[1].results.at(-1).message).toContain('call read_result');
});
