import { describe, expect, test } from '@jest/globals';
import { Rejected } from 'backstitch';
import { pruneBarrier, withBarrier } from 'backstitch/postgres';
import { simulate, sweep } from 'backstitch/testing';
import { defineSaga } from 'backstitch/workflow';
import pg from 'pg';
import { databases, DEBITED, serverUrl, stepOf, thirty, UNTOUCHED, useBank } from './bank.js';

const DAY = 24 * 3600_000;
const NOT_FOUND = { status: 'not_found', final: true };
const once = defineSaga()(({ debit }, input) => debit(input));

describe.each(serverUrl ? ['PGlite', 'PostgreSQL'] : ['PGlite'])('on %s', (name) => {
  const bank = useBank(databases[name]);
  const run = (debit, options, input = thirty) => simulate({ saga: once, tools: { debit }, input }, options);

  test('a write and its compensation pass the sweep, and need an operator only for a refused undo or an outage', async () => {
    const saga = defineSaga()(async ({ debit }) => [await debit(thirty), await debit({ cents: 20 })]);
    const tools = { debit: bank.debit() };
    const scenario = () => bank.reset().then(() => ({ saga, tools, snapshot: bank.snapshot }));
    const { escalations } = await sweep(scenario, { pairs: 60, random: 20 });
    expect(escalations.filter((fault) => !/^(undo.*: refused|(undo|look up).*: outage)$/.test(fault))).toEqual([]);
  });

  test('a second attempt and a look-up get the first result, with its types', async () => {
    const result = { at: new Date(5), total: 2n ** 70n, text: 'a\0\ud800"', nothing: undefined };
    const { send, lookUp } = stepOf(bank.debit(() => result));
    expect([await send(1), await send(2), await send(1)]).toEqual([result, result, result]);
    expect(await lookUp(2)).toEqual({ status: 'found', output: result });
    expect(await bank.snapshot()).toEqual(DEBITED);
  });

  test('after "not found", the attempts so far are refused for good, and a new one is not', async () => {
    const { send, lookUp } = stepOf(bank.debit());
    expect([await lookUp(2), await lookUp(1)]).toEqual([NOT_FOUND, NOT_FOUND]);
    for (const late of [1, 2]) await expect(send(late)).rejects.toThrow('The barrier refused this attempt');
    expect(await bank.snapshot()).toEqual(UNTOUCHED);
    expect(await send(3)).toEqual(await send(1));
    expect(await bank.snapshot()).toEqual(DEBITED);
  });

  test('the task does not wait out a settling time, and the late write finds the way barred', async () => {
    const debit = bank.debit(undefined, { retry: { attempts: 1 } });
    const { outcome, trace } = await run(debit, { faults: ['debit: landed late'] });
    expect(outcome.status).toBe('rolled_back');
    expect(trace.slice(1)).toEqual([
      expect.stringMatching(/30.\d s {2}look up debit: found nothing/),
      expect.stringMatching(/60.0 s {2}debit: landed late; it threw Unavailable "The barrier refused/),
    ]);
    expect(await bank.snapshot()).toEqual(UNTOUCHED);
  });

  test('a broken constraint is a rejection, with its code', async () => {
    const { outcome, steps } = await run(bank.debit(), {}, { cents: 101 });
    expect([outcome.reason.code, steps[0].attempts]).toEqual(['23514', 1]);
  });

  test.each([
    ['throws Rejected', () => Promise.reject(new Rejected('No.')), 'rejected'],
    ['has a bug', () => null.field, 'unavailable'],
    ['swallows an SQL error', ({ tx }) => tx.query('select nonsense').catch(() => 'fine'), 'unavailable'],
  ])('a write that %s leaves nothing, and nobody has to be asked', async (_, during, kind) => {
    const { outcome, steps, questions } = await run(bank.debit(during));
    expect([outcome.status, steps[0].problem.kind, questions]).toEqual(['rolled_back', kind, []]);
    expect(await bank.snapshot()).toEqual(UNTOUCHED);
  });

  const debitLater = ({ tx }) => tx.query('select 1').then(() => tx.query('update accounts set balance = 1'));
  const swallowed = (promise) => void promise.catch(() => undefined);
  test.each([
    [
      'fails while another branch is at work',
      (call) => Promise.all([Promise.reject(new Rejected('No.')), debitLater(call)]),
    ],
    ['returns while a statement is running', (call) => swallowed(debitLater(call))],
    ['tries to commit', ({ tx }) => tx.query('COMMIT')],
    ['tries to roll back and go on', (call) => call.tx.query('rollback').catch(() => debitLater(call))],
  ])('a tool that %s leaves nothing', async (_, during) => {
    const { outcome } = await run(bank.debit(during));
    expect([outcome.status, await bank.snapshot()]).toEqual(['rolled_back', UNTOUCHED]);
  });

  test('a tool can use savepoints', async () => {
    const { outcome } = await run(
      bank.debit(async ({ tx }) => {
        await tx.query('savepoint risky');
        await tx.query('select nonsense').catch(() => tx.query('rollback to savepoint risky'));
      }),
    );
    expect([outcome.status, await bank.snapshot()]).toEqual(['committed', DEBITED]);
  });

  const debitAgain = 'update accounts set balance = balance - 5';
  test.each([
    [['commit'], DEBITED],
    [['commit', 'update accounts set balance = -1'], DEBITED],
    [['commit', 'begin', 'update accounts set balance = -1'], DEBITED],
    [['rollback', debitAgain], { balance: 95, entries: 0 }],
    [['rollback', debitAgain, 'update accounts set balance = -1'], { balance: 95, entries: 0 }],
  ])('a tool that slips %j past the barrier is not run again, and goes to an operator', async (statements, state) => {
    const debit = bank.debit(async ({ tx }) => {
      for (const statement of statements) await tx.query(`/* unseen */ ${statement}`);
    });
    const { questions } = await run(debit, { operator: () => undefined });
    expect(questions).toMatchObject([{ kind: 'unknown_outcome' }]);
    expect(questions[0].problem.message).toContain('COMMIT or ROLLBACK');
    expect(await bank.snapshot()).toEqual(state);
  });

  test('a result that is too large to store can still be undone after a lost reply', async () => {
    const large = async ({ tx }) => ({ ...(await tx.query('select * from entries')).rows[0], file: 'x'.repeat(4e6) });
    const saga = defineSaga()(async ({ debit }) => void (await debit(thirty)));
    const faults = ['debit: reply lost', 'the commit: fails'];
    const { outcome } = await simulate({ saga, tools: { debit: bank.debit(large) } }, { faults });
    expect([outcome.status, await bank.snapshot()]).toEqual(['rolled_back', UNTOUCHED]);
  });

  test('pruning takes old rows only, and a look-up does not take a pruned write for one that never landed', async () => {
    const [old, recent, unsent] = [1, 2, 3].map(() => stepOf(bank.debit()));
    await old.send(1);
    await bank.db.query(
      "insert into backstitch_barrier select gen_random_uuid(), 'applied', 1 from generate_series(1, 10500)",
    );
    await bank.db.query("update backstitch_barrier set at = now() - interval '31 days'");
    await recent.send(1);
    expect([await pruneBarrier(bank.db), await pruneBarrier(bank.db, { olderThan: '90d' })]).toEqual([10501, 0]);

    await expect(old.lookUp(1, { sentAt: new Date(Date.now() - 31 * DAY) })).rejects.toThrow('may have been pruned');
    expect((await recent.lookUp(1)).status).toBe('found');
    expect(await unsent.lookUp(1)).toEqual(NOT_FOUND);
    await expect(pruneBarrier(bank.db, { olderThan: '1h' })).rejects.toThrow('2 days or more');
  });

  test('rows in the stored format are read', async () => {
    const keys = ['11111111-1111-5111-8111-111111111111', '22222222-2222-5222-8222-222222222222'];
    await bank.db.query(
      "insert into backstitch_barrier (key, state, attempt, output) values ($1, 'applied', 1, $3), ($2, 'refused', 1, null)",
      [...keys, String.raw`{"$value":"[{\"at\":1},[\"Date\",\"2027-01-02T00:00:00.000Z\"]]"}`],
    );
    expect(await stepOf(bank.debit(), keys[0]).send(2)).toEqual({ at: new Date('2027-01-02') });
    await expect(stepOf(bank.debit(), keys[1]).send(1)).rejects.toThrow('refused');
    expect(await bank.snapshot()).toEqual(UNTOUCHED);
  });

  test('without its table, the error says what to do', async () => {
    await bank.db.query('alter table backstitch_barrier rename to hidden');
    await expect(stepOf(bank.debit()).send(1)).rejects.toMatchObject({
      name: 'Unavailable',
      message: expect.stringContaining('setUpBarrier'),
    });
    await bank.db.query('alter table hidden rename to backstitch_barrier');
  });
});

test('a single client, and a way of settling beside the barrier, are refused', () => {
  expect(() => withBarrier(new pg.Client(), {})).toThrow('A single pg Client');
  expect(() => withBarrier(new pg.Pool(), { execute() {}, repeatable: true })).toThrow('Remove `repeatable`');
});
