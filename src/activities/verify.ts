import type { VerifyRequest } from '../core/ports.js';
import { inspect } from '../core/readable.js';
import { messageOf } from '../core/text.js';
import { decode } from '../core/values.js';
import { withValues } from '../core/view.js';
import { HOOK_TIMEOUT } from '../protocol/names.js';
import { contextOf } from './prepare.js';
import type { Registry } from './registry.js';
import { withTimeLimit } from './time-limit.js';

/** Runs an agent's last check. Anything but a clear pass is an objection. */
export async function verify(registry: Registry, request: VerifyRequest): Promise<{ objection?: string }> {
  const { within, steps, output } = request;
  try {
    const agent = registry.placeOf(request).agents.at(-1);
    // A nested agent knows its tools by their own names.
    const prefix = within ? within.tool.length + 1 : 0;
    const ledger = { steps: steps.map((step) => ({ ...withValues(step, inspect), tool: step.tool.slice(prefix) })) };
    const verification = { ledger, output: decode(output), context: contextOf(request) };
    const verdict = await withTimeLimit(HOOK_TIMEOUT, undefined, () => agent?.verify?.(verification));
    return verdict === false ? { objection: 'verify returned false.' } : {};
  } catch (error) {
    return { objection: `verify failed: ${messageOf(error)}` };
  }
}
