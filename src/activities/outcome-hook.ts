import { refOf } from '../core/keys.js';
import { decodeOutcome } from '../core/outcome.js';
import type { RequestOf } from '../protocol/envelope.js';
import type { Host } from './host.js';
import { contextOf } from './prepare.js';
import { runRetriedHook } from './retried-hook.js';

/** Runs an agent's `onOutcome`. It throws for Temporal to try again. */
export async function onOutcome({ registry, log }: Host, request: RequestOf<'onOutcome'>): Promise<object> {
  const { name, origin } = request.began;
  const about = {
    taskId: origin.workflowId,
    key: request.escalation?.id ?? refOf(origin),
    context: contextOf(request),
  };
  const hook = () => {
    const agent = registry.agents.get(name);
    if (!agent) throw new Error(`The worker has no agent "${name}".`);
    const what = request.outcome ? { outcome: decodeOutcome(request.outcome) } : { escalation: request.escalation };
    return agent.onOutcome?.({ ...about, ...what, reply: request.reply });
  };
  await runRetriedHook('onOutcome', hook, (error, message) => log.warn({ task: about.taskId, error }, message));
  return {};
}
