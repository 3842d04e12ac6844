import type { Client } from '@temporalio/client';
import type { Log } from '../activities/log.js';
import { hasAttributes } from '../client/setup.js';

const CHECK_EVERY = 30_000;

/** Keeps track of whether the namespace has Backstitch's search attributes. A task waits only for the first answer. */
export class AttributeWatch {
  private latest = Promise.resolve(false);
  private timer?: NodeJS.Timeout;

  constructor(private readonly log: Log) {}

  readonly present = (): Promise<boolean> => this.latest;

  start(client: Client): void {
    const check = () => client.withDeadline(Date.now() + 5000, () => hasAttributes(client));
    this.latest = check().catch(() => false);
    void this.latest.then((present) => {
      if (!present) this.log.info({}, 'tasks cannot be filtered by state or label until `backstitch setup` has run');
    });
    const update = () => {
      const next = check();
      next.then(() => void (this.latest = next)).catch(() => undefined);
    };
    this.timer = setInterval(update, CHECK_EVERY).unref();
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
