import { isRecord } from '../../core/values.js';

const TRANSACTION_CONTROL = /^\s*(begin|start\s+transaction|commit|end|abort|rollback(?!(\s+\w+)?\s+to\b))\b/i;

/**
 * Lends a transaction to a tool for as long as its function runs. A statement that came later would run outside the
 * transaction, or inside another task's.
 */
export class Loan<Tx extends object> {
  readonly tx: Tx;
  private running = 0;
  private over = false;
  private misuse?: Error;

  constructor(real: Tx) {
    this.tx = new Proxy(real, {
      get: (_, name) => {
        const member = Reflect.get(real, name) as unknown;
        if (typeof member !== 'function' || name === 'constructor') return member;
        return (...args: unknown[]) => this.call(name, args, () => Reflect.apply(member, real, args) as unknown);
      },
    });
  }

  async lendTo(write: (tx: Tx) => unknown): Promise<unknown> {
    try {
      return await write(this.tx);
    } finally {
      this.over = true;
      if (this.running > 0) this.misuse ??= stillAtWork();
    }
  }

  /** Half of a tool's statements must not commit. */
  throwIfMisused(): void {
    if (this.misuse) throw this.misuse;
  }

  private call(method: string | symbol, [query]: unknown[], action: () => unknown): unknown {
    const sql = isRecord(query) ? query.text : query;
    if (this.over) return this.refuse(stillAtWork());
    if (method === 'rollback' || (typeof sql === 'string' && TRANSACTION_CONTROL.test(sql))) {
      return this.refuse(
        new Error('The barrier begins and ends the transaction. Return or throw, or use a savepoint.'),
      );
    }
    const result = action();
    if (typeof (result as Partial<Promise<unknown>> | undefined)?.finally !== 'function') return result;
    this.running++;
    return (result as Promise<unknown>).finally(() => this.running--);
  }

  private refuse(error: Error): Promise<never> {
    this.misuse ??= error;
    return Promise.reject(error);
  }
}

const stillAtWork = () => new Error('The tool used its transaction after it had finished. An await is missing.');
