import { NIL } from 'uuid';
import { millisecondsOf, NOT_A_DURATION, type Duration } from '../../core/duration.js';
import { transact, type Database } from './database.js';

/** For your own migrations, if you would rather not call `setUpBarrier`. */
export const BARRIER_SCHEMA = [
  `create table if not exists backstitch_barrier (
  key uuid primary key,
  state text not null check (state in ('begun', 'applied', 'refused', 'pruned')),
  attempt integer not null,
  output text,
  at timestamptz not null default now()
)`,
  'create index if not exists backstitch_barrier_at on backstitch_barrier (at)',
] as const;

/** The key of the row whose `at` says up to when rows may have been pruned. */
export const PRUNED = NIL;

/** The engine sends a key again for a day. The rest is for clocks that differ. */
export const CLOCK_MARGIN = 24 * 3600_000;
const YOUNGEST_PRUNED = 24 * 3600_000 + CLOCK_MARGIN;

const PRUNE_BATCH = 10_000;

/** Creates the barrier's table if it is not there. Any number of workers may call it at once. */
export async function setUpBarrier(database: Database): Promise<void> {
  await transact(database, async (tx) => {
    await tx.query("select pg_advisory_xact_lock(hashtext('backstitch_barrier'))");
    // Even with "if not exists", creating an index would wait for every write in flight.
    const { rows } = await tx.query("select where to_regclass('backstitch_barrier') is null");
    for (const statement of rows.length > 0 ? BARRIER_SCHEMA : []) await tx.query(statement);
  });
}

/** Deletes old rows, and returns how many. By default those older than 30 days. */
export async function pruneBarrier(
  database: Database,
  { olderThan = '30d' }: { olderThan?: Duration } = {},
): Promise<number> {
  const age = millisecondsOf(olderThan);
  if (age === undefined) throw new RangeError(`Invalid olderThan: ${NOT_A_DURATION}.`);
  if (age < YOUNGEST_PRUNED) throw new RangeError('olderThan has to be 2 days or more: a key may be sent until then.');

  // Marked first, so that a look-up never takes a pruned row for a write that did not land.
  const [{ cutoff }] = await transact(database, async (tx) => {
    const { rows } = await tx.query(
      `insert into backstitch_barrier as mark (key, state, attempt, at)
       values ($1, 'pruned', 0, now() - $2::float8 * interval '1 millisecond')
       on conflict (key) do update set at = greatest(mark.at, excluded.at)
       returning (now() - $2::float8 * interval '1 millisecond')::text as cutoff`,
      [PRUNED, age],
    );
    return rows as [{ cutoff: string }];
  });
  for (let total = 0; ;) {
    const { rows } = await transact(database, (tx) =>
      tx.query(
        `delete from backstitch_barrier
         where at < $1::text::timestamptz and key = any (array(
           select key from backstitch_barrier where at < $1::text::timestamptz and key <> $2 limit ${PRUNE_BATCH}
         ))
         returning 1`,
        [cutoff, PRUNED],
      ),
    );
    total += rows.length;
    if (rows.length < PRUNE_BATCH) return total;
  }
}
