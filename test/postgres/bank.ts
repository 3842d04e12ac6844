import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import { PGlite } from '@electric-sql/pglite';
import { setUpBarrier, withBarrier } from 'backstitch/postgres';
import pg from 'pg';
import { z } from 'zod';

export const serverUrl = process.env.TEST_POSTGRES_URL;

/** Each test file has a schema of its own. */
async function openServer(settings = '') {
  const schema = `test_${randomUUID().replaceAll('-', '')}`;
  const pool = new pg.Pool({ connectionString: serverUrl, options: `-c search_path=${schema} ${settings}` });
  pool.on('error', () => undefined);
  await pool.query(`create schema ${schema}`);
  return Object.assign(pool, { close: () => pool.query(`drop schema ${schema} cascade`).then(() => pool.end()) });
}

export const databases = {
  PGlite: () => PGlite.create(),
  PostgreSQL: openServer,
  'PostgreSQL at serializable': () => openServer('-c default_transaction_isolation=serializable'),
};

/** A bank with one account of 100, which is so again before each test. */
export function useBank(open) {
  const bank = {
    reset: () =>
      bank.db.query(
        `with a as (delete from backstitch_barrier), b as (delete from entries) update accounts set balance = 100`,
      ),
    async snapshot() {
      const sql = 'select balance, (select count(*)::int from entries) as entries from accounts';
      return (await bank.db.query(sql)).rows[0];
    },
    /** `during` runs inside the transaction, after the write. */
    debit: (during = () => undefined, more = {}) =>
      withBarrier(() => bank.db, {
        input: z.object({ cents: z.number().int() }),
        async execute({ cents }, call) {
          await call.tx.query('update accounts set balance = balance - $1', [cents]);
          const { rows } = await call.tx.query('insert into entries (cents) values ($1) returning *', [cents]);
          return (await during(call)) ?? rows[0];
        },
        async compensate({ output }, { tx }) {
          await tx.query('update accounts set balance = balance + $1', [output.cents]);
          return tx.query('delete from entries where id = $1', [output.id]);
        },
        ...more,
      }),
  };
  beforeAll(async () => {
    bank.db = await open();
    await Promise.all([1, 2, 3].map(() => setUpBarrier(bank.db)));
    await bank.db.query('create table accounts (balance int check (balance >= 0))');
    await bank.db.query('create table entries (id serial primary key, cents int, at timestamptz default now())');
    await bank.db.query('insert into accounts values (100)');
  });
  beforeEach(() => bank.reset());
  afterAll(() => bank.db.close());
  return bank;
}

export const UNTOUCHED = { balance: 100, entries: 0 };
export const DEBITED = { balance: 70, entries: 1 };
export const thirty = { cents: 30 };

/** The calls that the engine would make for one step. */
export function stepOf(tool, key = randomUUID()) {
  const call = (attempt, more) => ({ key, attempt, signal: new AbortController().signal, sentAt: new Date(), ...more });
  return {
    send: (attempt, more) => tool.execute(thirty, call(attempt, more)),
    lookUp: (attempt, more) => tool.reconcile(thirty, call(attempt, more)),
  };
}
