import type { Called, Needs } from '../core/entries.js';
import { clip, messageOf } from '../core/text.js';
import type { Context } from '../core/types.js';
import { decode, isRecord } from '../core/values.js';
import { HOOK_TIMEOUT } from '../protocol/names.js';
import type { LoadedAgent } from './load-agent.js';
import type { LoadedTool } from './load-tool.js';
import { withTimeLimit } from './time-limit.js';

interface Circumstances {
  context: Context;
  confidence: number;
}

/** Puts a valid call to each agent under which it is made, and notes on it what they want. */
export async function judge(
  agents: LoadedAgent[],
  tool: LoadedTool,
  called: Called,
  circumstances: Circumstances,
): Promise<void> {
  for (const [depth, agent] of agents.entries()) {
    const within = called.tool.split('.').slice(depth, -1);
    if (!called.problem) Object.assign(called, await verdictOf(agent, tool, called, { ...circumstances, within }));
  }
}

/** Anything that is not a clear answer denies the call. */
async function verdictOf(
  agent: LoadedAgent,
  tool: LoadedTool,
  called: Called,
  circumstances: Circumstances & { within: string[] },
): Promise<Pick<Called, 'problem' | 'needs'>> {
  const { effect, nested } = tool.policy;
  // A saga is confirmed as one call, and a nested agent by each of its own.
  const isConfirmed = effect !== 'read' && !tool.forCode && !(nested && 'plan' in nested);
  const deny = (why: string) => ({ problem: { kind: 'denied', message: clip(`Not allowed: ${why}`) } as const });
  const user = { expiry: agent.idleTimeout };
  const needs: Needs | undefined = agent.confirmWrites && isConfirmed ? { ...called.needs, user } : called.needs;
  if (!agent.policy) return { needs };

  let verdict: unknown;
  try {
    const asked = { tool: tool.name, effect, input: decode(called.input), ...circumstances };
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
