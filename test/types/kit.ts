// Compiled, never run. Each @ts-expect-error is a mistake that the types have to catch.
import { PGlite } from '@electric-sql/pglite';
import { setUpBarrier, withBarrier, type Database } from 'backstitch/postgres';
import { simulate, sweep } from 'backstitch/testing';
import { defineSaga } from 'backstitch/workflow';
import pg from 'pg';
import { z } from 'zod';

declare function is<T>(value: T): void;
const pool = new pg.Pool();
const input = z.object({ cents: z.number() });
await Promise.all([setUpBarrier(pool), setUpBarrier(new PGlite())]);

const debit = withBarrier(pool, {
  input,
  execute: async ({ cents }, { tx }) => (await tx.query<{ id: number }>('select $1 as id', [cents])).rows,
  compensate({ output }, { tx, forwardKey }) {
    is<[{ id: number }[], pg.PoolClient, string]>([output, tx, forwardKey]);
  },
});
withBarrier(({ tenant }) => new PGlite(tenant), { input, effect: 'keep', execute: (_, { tx }) => tx.exec('select') });
// @ts-expect-error -- a write needs a compensation
withBarrier(pool, { input, execute() {} });
// @ts-expect-error -- the barrier settles it
withBarrier(pool, { input, effect: 'keep', execute() {}, idempotent: true });
// @ts-expect-error -- one client cannot serve two tasks
withBarrier(new pg.Client(), { input, effect: 'keep', execute() {} });

const tools = { debit };
const saga = defineSaga<typeof tools>()(async (steps, cents: number) => (await steps.debit({ cents }))[0]?.id);
const context = { tenant: 'a' };

const { outcome } = await simulate({ saga, tools, context, input: 5 }, { faults: ['debit: reply lost'] });
if (outcome?.status === 'committed') is<number | undefined>(outcome.output);
// @ts-expect-error -- the input is a number
await simulate({ saga, tools, context, input: '5' });
// @ts-expect-error -- no such fault
await simulate({ saga, tools, context, input: 5 }, { faults: ['debit: lost'] });

await sweep(async () => ({
  ...{ saga, tools, context, input: 5 },
  snapshot: async () => ({ balance: 1 }),
  check: ({ balance }) => is<number>(balance),
}));
await sweep(() => ({
  saga,
  tools,
  context,
  input: 5,
  snapshot: () => ({ n: 1 }),
  check: ({ n }) => n > 0,
  expected: 'rolled_back',
}));
// @ts-expect-error -- a sweep needs a snapshot
await sweep(() => ({ saga, tools, context, input: 5 }));

declare const either: pg.Pool | PGlite;
withBarrier(either as Database, { input, effect: 'keep', execute: (_, { tx }) => tx.query('select') });
is<Database>(either);
