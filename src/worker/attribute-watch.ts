import type { Client } from '@temporalio/client';
import type { Log } from '../activities/log.js';
import { hasAttributes } from '../client/setup.js';

const CHECK_EVERY = 30_000;

/** Whether the namespace has Backstitch's search attributes. No task ever waits for the answer. */
export async function watchAttributes(client: Client, log: Log): Promise<{ present: () => boolean; stop: () => void }> {
  const check = () => client.withDeadline(Date.now() + 5000, () => hasAttributes(client));
  let present = await check().catch(() => false);
  if (!present) log.info({}, 'tasks cannot be filtered by state or label until `backstitch setup` has run');
  const timer = setInterval(
    () =>
      void check().then(
        (now) => (present = now),
        () => undefined,
      ),
    CHECK_EVERY,
  ).unref();
  return { present: () => present, stop: () => clearInterval(timer) };
}
