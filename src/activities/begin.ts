import type { Fallbacks } from '../core/agent/plan.js';
import type { Began } from '../core/entries.js';
import type { Origin } from '../core/keys.js';
import { LIMITS } from '../core/limits.js';
import { clip } from '../core/text.js';
import type { Context } from '../core/types.js';
import { decode } from '../core/values.js';
import type { Beginning, BeginRequest } from '../protocol/envelope.js';
import { fromContext } from './agent.js';
import type { LoadedAgent } from './load-agent.js';
import type { Host } from './host.js';
import { contextOf } from './prepare.js';
import { traceBeginning } from './tracing.js';
import { validate, type Validated } from './validate.js';
import { chooseVariant } from './variants.js';

/** Checks what a task was started with, and fixes what it needs from the worker for good. */
export async function begin(
  { registry, indexed, log }: Host,
  request: BeginRequest,
  origin: Origin,
): Promise<Beginning> {
  const { name } = request;
  const agent = request.agent ? registry.agents.get(name) : undefined;
  if (request.agent && !agent) {
    const agents = [...registry.agents.keys()].join(', ') || 'none';
    return {
      refusal: `The worker has no agent, and no exported saga, named "${clip(name, 100)}". Its agents: ${agents}.`,
      isUnknown: true,
    };
  }

  const context = await validate(registry.context, () => decode(request.context) ?? {}, {
    maxBytes: LIMITS.contextBytes,
  });
  if (context.error !== undefined) return { refusal: `Invalid context for ${name}: ${context.error}.` };
  const began: Began = { type: 'began', name, agent: request.agent, origin, context: context.value, at: Date.now() };
  began.whole = request.whole || undefined;
  began.dryRun = request.dryRun || undefined;
  began.indexed = (!began.dryRun && (await indexed?.())) || undefined;
  began.labels = labelsOf(registry.labels, contextOf({ began }));
  began.trace = traceBeginning(began, request.trace);
  if (!agent) return { entries: [began] };

  const input: Validated = request.conversation
    ? { value: undefined }
    : await validate(agent.input, () => decode(request.input));
  if (input.error !== undefined) return { refusal: `Invalid input for ${name}: ${input.error}.` };
  if (agent.variants) began.variant = await chooseVariant(agent, began, log);
  const onOutcome = began.dryRun ? undefined : agent.plan.onOutcome;
  const plan = { ...agent.plan, onOutcome, fallbacks: await fallbacksOf(agent, contextOf({ began })) };
  return { entries: [began], input: input.value, plan, deadline: agent.deadline };
}

function labelsOf(names: string[], context: Context): Began['labels'] {
  const labels = names.flatMap((name) => {
    const value = (Object(context) as Record<string, unknown>)[name];
    return ['string', 'number', 'boolean', 'bigint'].includes(typeof value) ? [[name, String(value)] as const] : [];
  });
  return labels.length > 0 ? Object.fromEntries(labels) : undefined;
}

/** One that cannot be worded is left at its default: the user still has to hear something. */
async function fallbacksOf({ replies }: LoadedAgent, context: Context): Promise<Partial<Fallbacks> | undefined> {
  if (!replies) return undefined;
  const worded = await Promise.allSettled(
    Object.entries(replies).map(
      async ([kind, reply]) => [kind, clip((await fromContext(reply, context)).trim())] as const,
    ),
  );
  return Object.fromEntries(
    worded.flatMap((each) => (each.status === 'fulfilled' && each.value[1] ? [each.value] : [])),
  );
}
