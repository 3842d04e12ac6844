import type { VerifyRequest } from '../core/ports.js';
import { inspect } from '../core/readable.js';
import { messageOf } from '../core/text.js';
import type { Context } from '../core/types.js';
import { decode } from '../core/values.js';
import { withValues } from '../core/view.js';
import { HOOK_TIMEOUT } from '../protocol/names.js';
import type { Registry } from './registry.js';
import { withTimeLimit } from './time-limit.js';

/** Runs an agent's last check. Anything but a clear pass is an objection. */
export async function verify(registry: Registry, request: VerifyRequest): Promise<{ objection?: string }> {
  const { began, steps, output } = request;
  try {
    const agent = registry.agents.get(began.name);
    if (!agent) throw new Error(`the worker has no agent "${began.name}"`);
    const ledger = { steps: steps.map((step) => withValues(step, inspect)) };
    const verification = { ledger, output: decode(output), context: decode(began.context) as Context };
    const verdict = await withTimeLimit(HOOK_TIMEOUT, undefined, () => agent.verify?.(verification));
    return verdict === false ? { objection: 'verify returned false.' } : {};
  } catch (error) {
    return { objection: `verify failed: ${messageOf(error)}` };
  }
}
