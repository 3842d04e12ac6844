import { z } from 'zod';
import type { Policy, Settling } from '../core/policy.js';
import { isRecord } from '../core/values.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import type { Call } from './tool.js';

type ToolFunction = (subject: unknown, call: Call) => unknown;

/** One direction of a tool: the write, or its compensation. */
export interface Operation {
  execute: ToolFunction;
  reconcile?: ToolFunction;
}

/** A tool whose definition has been checked. */
export interface LoadedTool {
  name: string;
  description?: string;
  input: z.ZodType;
  redact: string[];
  policy: Policy;
  forward: Operation;
  compensation?: Operation;
}

const DAY = 24 * 3600_000;

const operation = (attempts: number) =>
  z.strictObject({
    execute: is.callable<ToolFunction>(),
    reconcile: is.callable<ToolFunction>().optional(),
    idempotent: z.union([z.boolean(), z.strictObject({ retention: is.positiveDuration })]).optional(),
    repeatable: z.boolean().optional(),
    timeout: is.positiveDuration.refine((value) => value <= DAY, 'expected at most 24 hours').default(30_000),
    settlingTime: is.duration.default(30_000),
    retry: is.retry(attempts),
  });

const definitionSchema = operation(5).extend({
  description: z.string().optional(),
  input: is.zodSchema,
  effect: z.enum(['read', 'write', 'irreversible', 'keep']).default('write'),
  compensate: z.preprocess(
    (value) => (typeof value === 'function' ? { execute: value } : value),
    operation(8).optional(),
  ),
  hold: z.boolean().optional(),
  approval: z.boolean().optional(),
  approvalExpiry: is.positiveDuration.optional(),
  redact: z.array(z.string()).default([]),
});

type Definition = z.output<typeof definitionSchema>;

function contradictionIn(definition: Definition): string | undefined {
  const { effect, compensate } = definition;
  const given = (...options: (keyof Definition)[]) => options.find((option) => definition[option] !== undefined);
  if (effect === 'write' && !compensate) {
    return "it has no way to be undone. Give it `compensate`, or set `effect` to 'read', 'irreversible' or 'keep'";
  }
  const misplaced =
    (effect !== 'write' && given('compensate')) ||
    (effect !== 'irreversible' && given('hold', 'approval', 'approvalExpiry')) ||
    (effect === 'read' && given('reconcile', 'idempotent', 'repeatable'));
  return misplaced ? `\`${misplaced}\` does not go with the effect '${effect}'` : undefined;
}

function settlingOf(options: z.output<ReturnType<typeof operation>>): Settling {
  const { timeout, settlingTime, retry, idempotent, repeatable, reconcile } = options;
  return {
    timeout,
    settlingTime,
    ...retry,
    keyRetention: isRecord(idempotent) ? idempotent.retention : idempotent ? DAY : undefined,
    // Where the target has keys, a stray attempt is harmless and there is no settling time to wait out.
    repeatable: (repeatable && !idempotent) || undefined,
    reconcile: reconcile ? true : undefined,
  };
}

/** Checks the tools of an agent, or those that sagas call. */
export function loadTools(tools: Record<string, unknown>, agent?: string): Map<string, LoadedTool> {
  return new Map(Object.entries(tools).map(([name, tool]) => [name, loadTool(name, tool, agent)]));
}

export const describeTool = (name: string, agent?: string): string =>
  `Tool ${JSON.stringify(name)}${agent ? ` of agent "${agent}"` : ''}`;

function loadTool(name: string, tool: unknown, agent?: string): LoadedTool {
  const what = describeTool(name, agent);
  is.checkDefinition(`${what} has a name that`, is.name, name);
  const definition = is.checkDefinition(what, definitionSchema, tool);
  const contradiction = contradictionIn(definition);
  if (contradiction) throw new DefinitionError(`${what} is not valid: ${contradiction}.`);

  const { description, input, redact, effect, compensate, hold = true } = definition;
  const { approval = agent !== undefined, approvalExpiry = DAY } = definition;
  const policy: Policy = {
    effect,
    forward: settlingOf(definition),
    compensation: compensate && settlingOf(compensate),
    ...(effect === 'irreversible' && {
      hold: hold || undefined,
      approvalExpiry: approval ? approvalExpiry : undefined,
    }),
  };
  return { name, description, input, redact, policy, forward: definition, compensation: compensate };
}
