import { messageOf } from '../../core/text.js';
import { decode, encodeResult, type Encoded } from '../../core/values.js';
import { isRefusal, Rejected, Unavailable } from '../errors.js';
import type { Call, Finding, LookUp } from '../tool.js';
import { transact, type Database, type Transaction } from './database.js';
import { Loan } from './loan.js';
import { CLOCK_MARGIN, PRUNED } from './table.js';

/** `refused` stands in the way of every attempt up to `attempt`. Outside its own transaction, `begun` means `TransactionEnded`. */
interface Row {
  state: 'begun' | 'applied' | 'refused';
  output: string | null;
}

/** The tool ended the barrier's transaction itself, so nobody knows what of it stands. */
class TransactionEnded extends Error {
  constructor() {
    super('The tool ran COMMIT or ROLLBACK inside the barrier. Return or throw instead.');
  }
}

/**
 * Runs a write at most once for its key. The key's row goes in first and in the same transaction, so a second attempt or
 * a look-up waits on it until the first has committed or has failed for good.
 */
export async function runOnce<Tx extends Transaction>(
  database: Database<Tx>,
  { key, attempt, signal }: Call,
  timeout: number,
  write: (tx: Tx) => unknown,
): Promise<unknown> {
  let committing = false;
  const once = async (tx: Tx) => {
    await limitWaits(tx, timeout);
    const { rows: claimed } = await tx.query(
      `insert into backstitch_barrier as old (key, state, attempt) values ($1, 'begun', $2)
       on conflict (key) do update set state = 'begun', attempt = $2 where old.state = 'refused' and old.attempt < $2
       returning pg_current_xact_id()::text as id`,
      [key, attempt],
    );
    if (claimed.length === 0) {
      const row = await rowOf(tx, key);
      if (row.state === 'applied') return outputOf(row);
      throw new Unavailable('The barrier refused this attempt, which the task had given up on.');
    }

    const { id } = claimed[0] as { id: string };
    const loan = new Loan(tx);
    const result = await loan.lendTo(write).catch(async (error: unknown) => {
      // Refused in a transaction that has failed, which is then still ours, unless the row says otherwise below.
      const now = await tx.query('select where pg_current_xact_id()::text <> $1', [id]).catch(() => undefined);
      throw now?.rows.length ? new TransactionEnded() : error;
    });
    // This also fails if the tool swallowed an error, after which COMMIT would roll back without a word.
    const { rows: applied } = await tx.query(
      `update backstitch_barrier set state = 'applied', output = $2, at = clock_timestamp()
       where key = $1 and pg_current_xact_id()::text = $3 returning 1`,
      [key, JSON.stringify(encodeResult(result)) ?? null, id],
    );
    if (applied.length === 0) throw new TransactionEnded();
    loan.throwIfMisused();
    signal.throwIfAborted();
    committing = true;
    return result;
  };
  try {
    return await transact(database, once, signal);
  } catch (error) {
    const ended = await transact(
      database,
      (tx) => markIfEnded(tx, key, error instanceof TransactionEnded),
      signal,
    ).catch(() => false);
    throw ended ? new TransactionEnded() : classify(error, committing);
  }
}

/** Whether the tool ended its transaction. A `begun` row then keeps every later attempt and look-up from guessing. */
async function markIfEnded(tx: Transaction, key: string, known: boolean): Promise<boolean> {
  const { rows } = await tx.query(
    known
      ? `insert into backstitch_barrier as old (key, state, attempt) values ($1, 'begun', 0)
         on conflict (key) do update set state = 'begun' where old.state = 'refused' returning 1`
      : "select from backstitch_barrier where key = $1 and state = 'begun'",
    [key],
  );
  return rows.length > 0;
}

/** The final word on the attempts so far: it finds their write, or else makes sure that none of them can land. */
export function settle(database: Database, call: Call & LookUp, timeout: number): Promise<Finding<unknown>> {
  const { key, attempt, sentAt, signal } = call;
  const lookUp = async (tx: Transaction): Promise<Finding<unknown>> => {
    await limitWaits(tx, timeout);
    await tx.query(
      `insert into backstitch_barrier as old (key, state, attempt) values ($1, 'refused', $2)
       on conflict (key) do update set attempt = greatest(old.attempt, $2), at = now() where old.state = 'refused'`,
      [key, attempt],
    );
    const row = await rowOf(tx, key);
    if (row.state === 'applied') return { status: 'found', output: outputOf(row) };
    const { rows: pruned } = await tx.query('select from backstitch_barrier where key = $1 and at > $2', [
      PRUNED,
      new Date(sentAt.getTime() - CLOCK_MARGIN),
    ]);
    if (pruned.length > 0) throw new Error("The write's row may have been pruned from the barrier.");
    return { status: 'not_found', final: true };
  };
  return transact(database, lookUp, signal);
}

/** A worker that is frozen or cut off must not hold its locks, nor others their connections, for longer than it would wait. */
async function limitWaits(tx: Transaction, timeout: number): Promise<void> {
  await tx.query(
    `select set_config(name, $1, true) from unnest(array['lock_timeout', 'idle_in_transaction_session_timeout']) as name
     where current_setting(name) = '0'`,
    [`${timeout}`],
  );
}

async function rowOf(tx: Transaction, key: string): Promise<Row> {
  const { rows } = await tx.query('select state, output from backstitch_barrier where key = $1', [key]);
  const row = rows[0] as Row;
  if (row.state === 'begun') throw new TransactionEnded();
  return row;
}

const outputOf = ({ output }: Row) => (output === null ? undefined : decode(JSON.parse(output) as Encoded));

/** Until COMMIT is sent, any error means that nothing happened. Only a lost answer to that leaves the outcome unknown. */
function classify(error: unknown, committing: boolean): unknown {
  if (isRefusal(error) || error instanceof TransactionEnded) return error;
  const { code: given } = Object(error) as { code?: unknown };
  const options = { code: typeof given === 'string' ? given : undefined, cause: error };
  const message = messageOf(error);
  // Bad data, a broken constraint, and RAISE EXCEPTION.
  if (/^(22|23|P0)\w{3}$/.test(options.code ?? '')) return new Rejected(message, options);
  if (committing && !/^40(001|P01)$/.test(options.code ?? '')) return error;
  const advice = options.code === '42P01' && message.includes('backstitch_barrier') ? '. Call setUpBarrier first.' : '';
  return new Unavailable(message + advice, options);
}
