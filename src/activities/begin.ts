import type { Origin } from '../core/keys.js';
import { LIMITS } from '../core/limits.js';
import { clip } from '../core/text.js';
import { decode } from '../core/values.js';
import type { Beginning, BeginRequest } from '../protocol/envelope.js';
import type { Registry } from './registry.js';
import { validate } from './validate.js';

/** Checks what a task was started with, and fixes what it needs from the worker for good. */
export async function begin(registry: Registry, request: BeginRequest, origin: Origin): Promise<Beginning> {
  const { name } = request;
  const agent = request.agent ? registry.agents.get(name) : undefined;
  if (request.agent && !agent) {
    const agents = [...registry.agents.keys()].join(', ') || 'none';
    return {
      refusal: `The worker has no agent, and no exported saga, named "${clip(name, 100)}". Its agents: ${agents}.`,
    };
  }

  const context = await validate(registry.context, () => decode(request.context) ?? {}, LIMITS.contextBytes);
  if (context.error !== undefined) return { refusal: `Invalid context for ${name}: ${context.error}.` };
  const began = { type: 'began', name, agent: request.agent, origin, context: context.value } as const;
  if (!agent) return { entries: [began] };

  const input = await validate(agent.input, () => decode(request.input));
  if (input.error !== undefined) return { refusal: `Invalid input for ${name}: ${input.error}.` };
  return { entries: [began], input: input.value, plan: agent.plan, deadline: agent.deadline };
}
