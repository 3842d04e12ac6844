import { z } from 'zod';
import type { Policy, Settling } from '../core/policy.js';
import type { Context } from '../core/types.js';
import { isRecord } from '../core/values.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import type { Call, Check, Description } from './tool.js';
import { validate } from './validate.js';

type ToolFunction = (subject: unknown, call: Call) => unknown;

type OfResult<Value> = (output: unknown, input: unknown) => Value;

/** One direction of a tool: the write, or its compensation. */
export interface Operation {
  execute: ToolFunction;
  reconcile?: ToolFunction;
}

/** A tool whose definition has been checked. */
export interface LoadedTool {
  name: string;
  description?: string | Description;
  examples: unknown[];
  input: z.ZodType;
  redact: string[];
  approvalExpiry: number;
  availableTo?: (context: Context) => unknown;
  check?: OfResult<Check>;
  summarize?: OfResult<unknown>;
  entities?: OfResult<Record<string, unknown> | undefined>;
  policy: Policy;
  forward: Operation;
  compensation?: Operation;
}

const DAY = 24 * 3600_000;

export const DEFAULT_TIMEOUT = 30_000;

const operation = (attempts: number) =>
  z.strictObject({
    execute: is.callable<ToolFunction>(),
    reconcile: is.callable<ToolFunction>().optional(),
    idempotent: z.union([z.boolean(), z.strictObject({ retention: is.positiveDuration })]).optional(),
    repeatable: z.boolean().optional(),
    timeout: is.positiveDuration.refine((value) => value <= DAY, 'expected at most 24 hours').default(DEFAULT_TIMEOUT),
    settlingTime: is.duration.default(30_000),
    retry: is.retry(attempts),
  });

const note = z.string().optional();
const names = z.array(z.string()).min(1).optional();

const definitionSchema = operation(5).extend({
  description: z
    .union([
      z.string().trim(),
      z.strictObject({ summary: z.string().min(1), useWhen: note, avoidWhen: note, returns: note }),
    ])
    .optional(),
  examples: z.array(z.unknown()).default([]),
  availableTo: is.callable<LoadedTool['availableTo']>().optional(),
  requires: names,
  identity: names,
  wording: names,
  cache: z.boolean().optional(),
  check: is.callable<LoadedTool['check']>().optional(),
  summarize: is.callable<LoadedTool['summarize']>().optional(),
  entities: is.callable<LoadedTool['entities']>().optional(),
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
  if (definition.wording && !definition.identity) return '`wording` goes only with `identity`';
  const misplaced =
    (effect !== 'write' && given('compensate')) ||
    (effect !== 'irreversible' && given('hold', 'approval')) ||
    (effect !== 'read' && given('cache')) ||
    (effect === 'read' && given('reconcile', 'idempotent', 'repeatable', 'identity'));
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
export async function loadTools(tools: Record<string, unknown>, agent?: string): Promise<Map<string, LoadedTool>> {
  const loaded = new Map<string, LoadedTool>();
  for (const [name, definition] of Object.entries(tools)) {
    const tool = loadTool(name, definition, agent);
    for (const [index, example] of tool.examples.entries()) {
      const { error } = await validate(tool.input, () => example);
      if (error)
        throw new DefinitionError(`${describeTool(name, agent)} has an invalid example ${index + 1}: ${error}.`);
    }
    loaded.set(name, tool);
  }
  return loaded;
}

export const describeTool = (name: string, agent?: string): string =>
  `Tool ${JSON.stringify(name)}${agent ? ` of agent "${agent}"` : ''}`;

function loadTool(name: string, tool: unknown, agent?: string): LoadedTool {
  const what = describeTool(name, agent);
  is.checkDefinition(`${what} has a name that`, is.name, name);
  const definition = is.checkDefinition(what, definitionSchema, tool);
  const contradiction = contradictionIn(definition);
  if (contradiction) throw new DefinitionError(`${what} is not valid: ${contradiction}.`);

  const { effect, compensate, hold = true, requires, identity, wording, cache } = definition;
  const { approval = agent !== undefined, approvalExpiry = DAY } = definition;
  const policy: Policy = {
    effect,
    forward: settlingOf(definition),
    compensation: compensate && settlingOf(compensate),
    redact: definition.redact.length > 0 ? definition.redact : undefined,
    ...{ requires, identity, wording, cache: cache || undefined },
    ...(effect === 'irreversible' && {
      hold: hold || undefined,
      approvalExpiry: approval ? approvalExpiry : undefined,
    }),
  };
  return { ...definition, name, approvalExpiry, policy, forward: definition, compensation: compensate };
}
