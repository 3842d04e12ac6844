import { z } from 'zod';
import type { Agent } from '../activities/agent.js';
import { BUILT_IN_NAMES } from '../activities/built-in-tools.js';
import * as is from '../activities/definition-schemas.js';
import { Rejected } from '../activities/errors.js';
import type { Call } from '../activities/tool.js';
import { hashOf } from '../core/keys.js';
import { LIMITS } from '../core/limits.js';
import type { Context } from '../core/types.js';
import { isRecord } from '../core/values.js';
import type { Player } from './player.js';
import { scriptedModel } from './scripted-model.js';

const fields = z.object({
  name: z.string().min(1),
  description: z.string().nullish(),
  parameters: z.record(z.string(), z.unknown()).nullish(),
});

/** A tool as OpenAI's API takes it, with or without its `function` wrapper. */
export const loggedTool = z.preprocess((given) => (Object(given) as { function?: unknown }).function ?? given, fields);

/** One tool, or a request with its `tools`. Those that the provider runs itself, such as a web search, are left out. */
export const loggedTools = z.preprocess((given) => {
  const isOwn = (tool: unknown) => !isRecord(tool) || 'name' in tool || (tool.type ?? 'function') === 'function';
  return (isRecord(given) && Array.isArray(given.tools) ? (given.tools as unknown[]) : [given]).filter(isOwn);
}, z.array(loggedTool));

export interface LoggedSetting {
  tools: z.output<typeof loggedTool>[];
  isWrite: (tool: string) => boolean;
  isError: (result: string) => boolean;
}

/** A log's tool may have a built-in's name, or one that some providers refuse. */
export const nameInAgent = (tool: string): string =>
  is.name.safeParse(tool).success && !BUILT_IN_NAMES.includes(tool) ? tool : `t${hashOf(tool)}`;

/** An agent whose model and tools give what a log says they gave. `playerOf` finds a task's log. */
export function loggedAgent({ tools, isWrite, isError }: LoggedSetting, playerOf: (context: Context) => Player): Agent {
  function execute(_: unknown, { context, step }: Call) {
    const { result = '' } = playerOf(context).steps.get(step) ?? {};
    if (isError(result)) throw new Rejected(result);
    return result;
  }
  const toolOf = ({ name, description, parameters }: LoggedSetting['tools'][number]) => ({
    description: description?.trim() || name,
    input: { type: 'object', ...parameters },
    execute,
    ...(isWrite(name) ? { compensate: () => undefined } : { effect: 'read' }),
  });
  const agent = {
    name: 'replay',
    model: (context: Context) => scriptedModel((scene) => playerOf(context).reply(scene)),
    tools: Object.fromEntries(tools.map((tool) => [nameInAgent(tool.name), toolOf(tool)])),
    // These count for each request, and here a whole conversation is one.
    limits: { turns: 100 * LIMITS.steps, calls: 100 * LIMITS.steps },
    deadline: '1000d',
    onOutcome: ({ context }: { context: Context }) => (playerOf(context).over = true),
  };
  return agent;
}
