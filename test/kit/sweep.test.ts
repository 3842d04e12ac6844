import { randomUUID } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { defineAgent, defineTool } from 'backstitch';
import { scriptedModel, sweep } from 'backstitch/testing';
import { defineSaga } from 'backstitch/workflow';
import { z } from 'zod';
import { agentScenario, checkout, input, newShop, sagaScenario } from './shop.js';

const singlesOnly = { pairs: 0, random: 0 };
const brief = { pairs: 100, random: 30 };
const failureOf = (scenario, options = singlesOnly) =>
  sweep(scenario, options).then(
    () => expect('the sweep').toBe('failing'),
    (error) => error,
  );

describe('sound tools', () => {
  test.each([
    ['saga', sagaScenario],
    ['agent', agentScenario],
  ])('pass in a %s', async (_, scenario) => {
    const report = await sweep(scenario([]), brief);
    expect(report).toMatchObject(brief);
    expect(report.escalations).toContain('reward: reply lost');
    expect(report.escalations).not.toContain('charge: reply lost');
  });

  test('get every fault at every step and every compensation', async () => {
    const struck = new Set();
    const check = (_, { faults }) => faults.forEach((fault) => struck.add(fault));
    await sweep(() => ({ ...agentScenario([])(), check }), singlesOnly);
    const kinds = ['refused', 'unavailable', 'outage', 'request lost', 'reply lost', 'landed late', 'cancel'];
    const due = ['reserve', 'charge', 'ship', 'label', 'reward']
      .flatMap((tool) => [tool, `undo ${tool}`])
      .flatMap((point) => [...kinds, 'crash before', 'crash after'].map((kind) => `${point}: ${kind}`));
    due.push('charge: delivered twice', 'undo ship: delivered twice', 'look up ship: outage', 'turn 6: repeats');
    expect(due.filter((fault) => !struck.has(fault))).toEqual([]);
  });

  test('pass where the target hands out random ids that later steps use', async () => {
    expect((await sweep(sagaScenario([], { newId: () => randomUUID() }), brief)).single).toBeGreaterThan(100);
  });

  test('pass with a fallback, parallel steps, a held call, and a kept note about a record that is undone', async () => {
    const struck = new Set();
    const saga = defineSaga()(async ({ reserve, charge, ship, note, reward, receipt }) => {
      const [parcel] = await Promise.all([ship(input), reserve(input)]);
      await note({ parcelId: parcel.id });
      await receipt(input);
      await charge(input).catch(() => reward(input));
    });
    const check = (_, { faults }) => faults.forEach((fault) => struck.add(fault));
    const { escalations } = await sweep(sagaScenario([], { saga, scenario: { check } }), brief);
    expect(escalations).not.toContain('reward: slow');
    expect([...struck]).toEqual(expect.arrayContaining(['undo reward: reply lost', 'receipt: landed late']));
  });

  test('pass where ids are numbers that never restart, under any name and equal to other numbers', async () => {
    let sequence = 0;
    const saga = defineSaga()(async ({ open, tag }) => {
      const { number } = await open({});
      await tag({ ticket: number, teamId: 1 }).catch(() => tag({ ticket: number, teamId: 2 }));
    });
    const scenario = () => {
      const tickets = new Map();
      const open = defineTool({
        input: z.object({}),
        execute: () => (tickets.set(++sequence, []), { number: sequence }),
        compensate: ({ output }) => tickets.delete(output.number),
      });
      const tag = defineTool({
        input: z.object({ ticket: z.number(), teamId: z.number() }),
        execute: ({ ticket, teamId }) => void tickets.get(ticket).push(teamId),
        compensate: ({ input }) => tickets.get(input.ticket).pop(),
      });
      return { saga, tools: { open, tag }, snapshot: () => [...tickets.values()] };
    };
    expect((await sweep(scenario, singlesOnly)).escalations).toContain('tag#2: reply lost');
  });

  test('pass in a conversation, where a rollback leaves earlier requests alone', async () => {
    const model = scriptedModel(({ prompt, messages }) =>
      prompt.at(-1).role === 'tool' ? 'Done.' : { tool: messages.at(-1), args: input },
    );
    const standing = new Set();
    await sweep(() => {
      const { tools, snapshot } = newShop();
      const check = ({ balance, points }) => standing.add(`${balance} ${points}`);
      return { agent: defineAgent({ name: 'clerk', model, tools }), messages: ['charge', 'reward'], snapshot, check };
    }, brief);
    expect([...standing].sort()).toEqual(['400 0', '400 5', '500 0', '500 5']);
  });
});

describe('a flawed tool', () => {
  const rollback = 'the commit: fails';
  const flaws = [
    ['ignores its key', ['charge: reply lost'], { path: 'balance', expected: 400, found: 300 }],
    ['refund ignores its key', [rollback, 'undo charge: reply lost'], { path: 'balance', expected: 500, found: 600 }],
    ['checks its key and then writes', ['charge: delivered twice'], { path: 'balance', found: 300 }],
    ['forgets the key at an undo', ['reserve: landed late', rollback], { path: 'stock.reserved', found: 3 }],
    ['undoes only part', [rollback], { path: 'stock.reserved', expected: 0, found: 3 }],
    ['undoes the wrong record', [rollback], { path: 'parcels.0', expected: 'earlier', found: 'o-1' }],
    ['undoes under the forward key', [rollback], { path: 'stock.reserved', found: 3 }],
    ['never finds it', ['ship: reply lost'], { path: 'parcels.2', found: 'o-1' }],
    ['always finds it', ['ship: landed late'], { path: 'parcels.1', found: 'o-1' }],
    ['finds the wrong output', ['ship: reply lost', rollback], { path: 'parcels.0', found: 'o-1' }],
    ['claims to be final', ['ship: landed late'], { path: 'parcels.2', found: 'o-1' }],
    ['misreports behind its key', ['reserve: reply lost', 'reserve, attempt 2: outage', rollback], { found: 2 }],

    ['appends', ['label: reply lost'], { path: 'status', expected: 'new!', found: 'new!!' }],
  ];

  test.each(flaws)('that %s is caught by the smallest schedule, which shows it again', async (flaw, faults, first) => {
    const failure = await failureOf(sagaScenario([flaw]));
    expect(failure).toMatchObject({ name: 'SweepFailed', faults });
    expect(failure.differences[0]).toMatchObject(first);

    const options = new Function(`return ${/await sweep\(scenario, (.*)\);$/.exec(failure.message)[1]}`)();
    expect((await failureOf(sagaScenario([flaw]), options)).message).toBe(failure.message);
    expect(await sweep(sagaScenario([]), options)).toMatchObject({ single: 0 });
  });

  test.each(['ignores its key', 'undoes only part', 'undoes the wrong record', 'never finds it'])(
    'that %s is caught in an agent too',
    async (flaw) => {
      expect((await failureOf(agentScenario([flaw]))).faults).toEqual(flaws.find(([name]) => name === flaw)[1]);
    },
  );

  test('is shown with what each call changed', async () => {
    const { message } = await failureOf(sagaScenario(['undoes only part']));
    expect(message).toMatch(/^The task ended as rolled_back, but the target is not as it was before/);
    expect(message).toMatch(/undo reserve: returned\n +stock.widgets: 7 → 10\nTo run only this/);
  });

  test('that refuses a key which it knows needs an operator for nothing, and a second delivery orphans its write', async () => {
    const scenario = sagaScenario(['rejects a key that it knows']);
    expect((await failureOf(scenario)).message).toMatch(/^charge needs an operator only because it failed when/);
    const { differences } = await failureOf(scenario, { faults: ['charge: delivered twice'] });
    expect(differences).toEqual([{ path: 'balance', expected: 500, found: 400 }]);
  });

  test('whose compensation can never work leaves the task stuck', async () => {
    expect((await failureOf(sagaScenario(['cannot undo']))).message).toMatch(/stays stuck.*Refunds are switched off/);
  });

  test('whose look-up finds what never landed is caught though nothing uses its output', async () => {
    const saga = defineSaga()(({ ship }) => ship(input));
    const { faults, differences } = await failureOf(sagaScenario(['always finds it'], { saga }));
    expect({ faults, differences }).toEqual({
      faults: ['ship: request lost'],
      differences: [{ path: 'parcels.1', expected: 'o-1', found: undefined }],
    });
  });

  /** It remembers each key for a number of requests only. */
  const forgetsAfter = (requests) => () => {
    const [charges, counts] = [[], new Map()];
    const charge = defineTool({
      input: z.object({}),
      effect: 'keep',
      idempotent: true,
      execute(_, { key }) {
        counts.set(key, (counts.get(key) ?? 0) + 1);
        if (counts.get(key) % requests === 1) charges.push(100);
      },
    });
    return { saga: defineSaga()((steps) => steps.charge({})), tools: { charge }, snapshot: () => charges };
  };

  test('that needs two faults is left to the pairs', async () => {
    await sweep(forgetsAfter(2), singlesOnly);
    const { faults } = await failureOf(forgetsAfter(2), { random: 0 });
    expect(faults).toEqual([expect.stringMatching(/^charge: /), expect.stringMatching(/^charge, attempt 2: /)]);
  });

  test('that needs three is left to the random runs, and their schedule is cut down', async () => {
    await sweep(forgetsAfter(3), { pairs: Infinity, random: 0 });
    const { faults, seed } = await failureOf(forgetsAfter(3), { pairs: 0, random: 2000 });
    expect(faults.every((fault) => /^charge.*: (?!cancel|slow)/.test(fault))).toBe(true);
    expect({ faults: faults.length, seed }).toEqual({ faults: 3, seed: 0 });
  });
});

test("`check` holds each run to a rule of the user's own", async () => {
  const saga = defineSaga()(async ({ reserve, charge }) => {
    await reserve(input);
    await charge(input).catch(() => undefined);
  });
  const check = ({ stock, balance }) => expect(stock.reserved > 0).toBe(balance < 500);
  const failure = await failureOf(sagaScenario([], { saga, scenario: { check } }));
  expect(failure).toMatchObject({ faults: ['charge: refused'], message: expect.stringContaining('`check` threw') });
});

describe('a sweep that could pass for nothing is refused', () => {
  const newShopOnly = (flaws) => (({ tools, snapshot }) => ({ tools, snapshot }))(newShop(flaws));
  const shared = newShopOnly();
  const withShop = (make) => () => {
    const shop = newShop();
    return { saga: checkout, tools: shop.tools, input, snapshot: shop.snapshot, ...make(shop) };
  };

  test.each([
    ['a target that is not reset', () => shared, /does not start out the same/],
    ['a snapshot that misses a write', ({ state }) => ({ snapshot: () => state.stock }), /charge does not change/],
    ['a snapshot of nothing', () => ({ snapshot() {} }), /`snapshot` returned nothing/],
    ['a promise in the snapshot', () => ({ snapshot: () => [Promise.resolve()] }), /An await is missing/],
    ['a task that fails anyway', () => ({ input: {} }), /ends as rolled_back \(reserve, step 1 failed: Invalid/],
    ['a task with no writes', () => ({ saga: defineSaga()(async () => 1) }), /writes nothing/],
    [
      'a second charge that the tool swallows',
      () => ({
        ...newShopOnly(['charges a task only once']),
        saga: defineSaga()(({ charge }) => charge(input).then(() => charge(input))),
      }),
      /charge#2 does not change the snapshot/,
    ],
    [
      'a fallback that the snapshot misses',
      ({ state }) => ({
        snapshot: () => state.balance,
        saga: defineSaga()(({ charge, reward }) => charge(input).catch(() => reward(input))),
      }),
      /With charge: refused, reward does not change the snapshot/,
    ],
    [
      'a call that is never valid',
      () => ({ saga: defineSaga()(({ charge, reward }) => charge({}).catch(() => reward(input))) }),
      /charge never runs: Invalid arguments/,
    ],
    ['a mistyped field', () => ({ snapShot: 1 }), /Unrecognized key: "snapShot"/],
    [
      'random ids in the snapshot',
      () => ((shop) => ({ tools: shop.tools, snapshot: () => shop.state }))(newShop([], () => randomUUID())),
      /a second run leaves another snapshot.*\n {2}parcels.1.id: expected/,
    ],
  ])('%s', async (_, make, message) => {
    await expect(sweep(withShop(make))).rejects.toThrow(message);
  });

  test("and so is one that would spend money on the agent's own model", async () => {
    const { tools, snapshot } = newShop();
    const model = () => expect('the model').toBe('left alone');
    const scenario = { agent: defineAgent({ name: 'clerk', model, tools }), input: 'Go.', snapshot };
    await expect(sweep(() => scenario)).rejects.toThrow('Give the scenario a scripted `model`');
  });

  test('unless the scenario says that it is meant', async () => {
    const saga = defineSaga()(async ({ reserve, charge }) => {
      await Promise.all([reserve(input), charge(input)]);
      throw new Error('No.');
    });
    const meant = ({ state }) => ({ saga, snapshot: () => state.stock, unseen: ['charge'], expected: 'rolled_back' });
    expect((await sweep(withShop(meant), singlesOnly)).escalations).toContain('undo charge: refused');
  });
});

test('every target that was set up is torn down, also after a failure', async () => {
  let open = 0;
  let most = 0;
  const scenario = () => {
    most = Math.max(most, ++open);
    return { ...sagaScenario(['ignores its key'])(), teardown: () => open-- };
  };
  await failureOf(scenario);
  expect({ open, most }).toEqual({ open: 0, most: 1 });
});
