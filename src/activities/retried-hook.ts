import { messageOf } from '../core/text.js';
import { HOOK_TIMEOUT } from '../protocol/names.js';
import { withTimeLimit } from './time-limit.js';

/** Runs a hook of the user's. If that fails, it logs why and throws for Temporal to try again. */
export async function runRetriedHook(
  name: string,
  hook: (signal: AbortSignal) => unknown,
  log: (error: string, message: string) => void,
): Promise<void> {
  await withTimeLimit(HOOK_TIMEOUT, undefined, hook).catch((error: unknown) => {
    log(messageOf(error), `${name} failed, and will be tried again`);
    // Without the cause, since a failure's message is stored in history unredacted.
    throw new Error(`${name} failed. The worker's log says why.`);
  });
}
