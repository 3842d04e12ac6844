import { requestOfCall } from '../core/attempt-request.js';
import { isQuickRead } from '../core/policy.js';
import type { AttemptRequest, ThinkRequest, Thought } from '../core/ports.js';

/**
 * The first attempt of a reply's only call, if that is a quick read. To make it at once saves a round trip through the
 * workflow, which costs more than all else in such a turn.
 */
export function quickReadOf({ began, quickReads }: ThinkRequest, thought: Thought): AttemptRequest | undefined {
  const called = 'reply' in thought && thought.reply.calls.length === 1 ? thought.entries[0] : undefined;
  if (!called || called.problem || called.needs || called.locks) return undefined;
  const { tool, policy } = called;
  const timeout = policy && isQuickRead(policy) ? policy.forward.timeout : new Map(quickReads).get(tool);
  return timeout === undefined ? undefined : { ...requestOfCall(began, called), attempt: 1, timeout };
}
