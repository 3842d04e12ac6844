import { refOf } from '../core/keys.js';
import { decodeOutcome } from '../core/outcome.js';
import { messageOf } from '../core/text.js';
import type { RequestOf } from '../protocol/envelope.js';
import { HOOK_TIMEOUT } from '../protocol/names.js';
import { contextOf, type Host } from './prepare.js';
import { withTimeLimit } from './time-limit.js';

/** Runs an agent's `onOutcome`. It throws for Temporal to try again. */
export async function onOutcome({ registry, log }: Host, request: RequestOf<'onOutcome'>): Promise<object> {
  const { name, origin } = request.began;
  const about = {
    taskId: origin.workflowId,
    key: request.escalation?.id ?? refOf(origin),
    context: contextOf(request),
  };
  try {
    const agent = registry.agents.get(name);
    if (!agent) throw new Error(`The worker has no agent "${name}".`);
    const what = request.outcome ? { outcome: decodeOutcome(request.outcome) } : { escalation: request.escalation };
    const event = { ...about, ...what, reply: request.reply };
    await withTimeLimit(HOOK_TIMEOUT, undefined, () => agent.onOutcome?.(event));
    return {};
  } catch (error) {
    log.warn({ task: about.taskId, error: messageOf(error) }, 'onOutcome failed, and will be tried again');
  }
  // Without the cause, since a failure's message is stored in history unredacted.
  throw new Error("onOutcome failed. The worker's log says why.");
}
