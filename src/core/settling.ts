import { retryDelay, type Settling } from './policy.js';
import type { Delivery } from './step.js';

export interface Move {
  /** `give up` means that the write is known not to have landed, and `escalate` that nobody knows. */
  action: 'send' | 'look up' | 'give up' | 'escalate';
  delay: number;
  /** The target may have forgotten the key after this time, so the attempt must not go out then. */
  notAfter?: number;
}

interface Situation {
  now: number;
  jitter: number;
  /** False once the task has stopped and would only have to undo this write. */
  wanted: boolean;
  /** False when history has no room for automatic retries. */
  hasRoom: boolean;
}

const EARLY_LOOK_UPS = 3;

/** The settling rules: what to do next about a write, or a compensation, that is not yet known to have landed. */
export function nextMove(delivery: Delivery, settling: Settling, situation: Situation): Move {
  const { doubt, tries } = delivery;
  const { now, jitter, wanted, hasRoom } = situation;
  const delayAfter = (count: number, retryAfter?: number) =>
    count === 0 ? 0 : hasRoom ? retryDelay(settling, count, jitter, retryAfter) : undefined;
  const delay = delayAfter(tries, delivery.retryAfter);

  if (!doubt) {
    const refused = tries > 0 && delivery.problem?.kind === 'rejected';
    return wanted && !refused && delay !== undefined ? { action: 'send', delay } : { action: 'give up', delay: 0 };
  }

  // From here on a refusal proves nothing: "sold out" may be the doing of the attempt that is in doubt.
  if (delay !== undefined && settling.repeatable) return { action: 'send', delay };
  const notAfter = keyHoldsUntil(doubt, settling);
  if (delay !== undefined && notAfter !== undefined && now + delay < notAfter)
    return { action: 'send', delay, notAfter };

  const untilSettled = Math.max(0, doubt.settlesAt - now);
  if (settling.reconcile) {
    if (untilSettled > 0) {
      const early = doubt.earlyLookUps < EARLY_LOOK_UPS ? delayAfter(doubt.earlyLookUps) : undefined;
      return { action: 'look up', delay: Math.min(early ?? untilSettled, untilSettled) };
    }
    const late = delayAfter(doubt.lateLookUps);
    if (late !== undefined) return { action: 'look up', delay: late };
  } else if (tries === 0) {
    // An operator said to retry, and there is no safer way to find out.
    return { action: 'send', delay: 0 };
  }

  // What an operator sees at the target counts only after the settling time, like a look-up.
  return { action: 'escalate', delay: untilSettled };
}

const keyHoldsUntil = ({ since }: { since: number }, { keyRetention, timeout }: Settling) =>
  keyRetention === undefined ? undefined : since + keyRetention - timeout;

/** Undefined where an operator's `retry` would send blindly what may have landed. */
export function safeRetryOf({ doubt }: Delivery, settling: Settling): { until?: number } | undefined {
  if (!doubt || settling.repeatable || settling.reconcile) return {};
  const until = keyHoldsUntil(doubt, settling);
  return until === undefined ? undefined : { until };
}
