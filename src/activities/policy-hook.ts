import type { Called, Needs } from '../core/entries.js';
import { clip, messageOf } from '../core/text.js';
import type { Context } from '../core/types.js';
import { decode, isRecord } from '../core/values.js';
import { HOOK_TIMEOUT } from '../protocol/names.js';
import type { AgentTool, LoadedAgent } from './load-agent.js';
import { withTimeLimit } from './time-limit.js';

/** What an agent's policy says of a valid call. Anything that is not a clear answer denies it. */
export async function judge(
  agent: LoadedAgent,
  tool: AgentTool,
  call: { called: Called; context: Context; confidence: number },
): Promise<Pick<Called, 'problem' | 'needs'>> {
  const { called, context, confidence } = call;
  const { effect } = tool.policy;
  const deny = (why: string) => ({ problem: { kind: 'denied', message: clip(`Not allowed: ${why}`) } as const });
  const user = { expiry: agent.idleTimeout };
  const needs: Needs | undefined = agent.confirmWrites && effect !== 'read' ? { ...called.needs, user } : called.needs;
  if (!agent.policy) return { needs };

  let verdict: unknown;
  try {
    const asked = { tool: tool.name, effect, input: decode(called.input), context, confidence };
    verdict = await withTimeLimit(HOOK_TIMEOUT, undefined, () => agent.policy?.(asked));
  } catch (error) {
    return deny(`the policy failed (${messageOf(error)}).`);
  }
  if (verdict === 'allow') return { needs };

  const { deny: denial, ask, reason } = isRecord(verdict) ? verdict : {};
  if (typeof denial === 'string') return deny(denial);
  const why = typeof reason === 'string' ? clip(reason) : undefined;
  if (ask === 'user') return { needs: { ...needs, user: { ...user, reason: why } } };
  if (ask === 'operator') return { needs: { ...needs, operator: { expiry: tool.approvalExpiry, reason: why } } };
  return deny("the policy returned neither 'allow', { deny } nor { ask }.");
}
