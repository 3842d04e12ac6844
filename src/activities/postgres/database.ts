import { DefinitionError } from '../errors.js';

export interface Transaction {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
}

interface PooledClient extends Transaction {
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
  release(destroy?: boolean): void;
}

interface Pool<Client> {
  readonly totalCount: number;
  connect(): Promise<Client>;
  /** Declared because TypeScript matches overloads from the last, and `pg` has this one last. */
  connect(callback: never): void;
}

interface Transactor<Tx> {
  transaction<T>(action: (tx: Tx) => Promise<T>): Promise<T>;
}

/** A `pg` Pool, a PGlite, or anything else with a `transaction` that commits if its callback returns. */
export type Database<Tx extends Transaction = Transaction> = Pool<Tx> | Transactor<Tx>;

export function checkDatabase(database: unknown): void {
  if ('transaction' in Object(database) || 'totalCount' in Object(database)) return;
  throw new DefinitionError(
    'The barrier takes a pg Pool, a PGlite, or an object with `transaction`. A single pg Client cannot keep the ' +
      'transactions of two tasks apart.',
  );
}

export async function transact<Tx extends Transaction, T>(
  database: Database<Tx>,
  action: (tx: Tx) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  checkDatabase(database);
  if ('transaction' in database) return database.transaction(action);

  const client = (await database.connect()) as Tx & PooledClient;
  // While a client is checked out, the loss of its connection would otherwise end the process.
  const ignore = () => undefined;
  client.on('error', ignore);
  let released = false;
  const release = (destroy: boolean) => {
    if (!released) client.release(destroy);
    released = true;
  };
  // An attempt that is past its time limit gives its locks up.
  const hangUp = () => release(true);
  signal?.addEventListener('abort', hangUp);
  try {
    signal?.throwIfAborted();
    await client.query('begin');
    const result = await action(client);
    await client.query('commit');
    return result;
  } catch (error) {
    await client.query('rollback').catch(hangUp);
    throw error;
  } finally {
    signal?.removeEventListener('abort', hangUp);
    if (!released) client.off('error', ignore);
    release(false);
  }
}
