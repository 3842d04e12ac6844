import { z } from 'zod';
import type { Policy, Settling } from '../core/policy.js';
import { messageOf } from '../core/text.js';
import type { Context } from '../core/types.js';
import { isRecord } from '../core/values.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import { loadInput, type LoadedInput } from './input-schema.js';
import type { Log } from './log.js';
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
  /** The same for each place in which one definition is used. */
  source?: unknown;
  description?: string | Description;
  examples: unknown[];
  input: LoadedInput;
  redact: string[];
  approval: boolean | ((input: unknown, context: Context) => unknown);
  approvalExpiry: number;
  availableTo?: (context: Context) => unknown;
  check?: OfResult<Check>;
  summarize?: OfResult<unknown>;
  showModel?: OfResult<unknown>;
  capture?: ToolFunction;
  preview?: ToolFunction;
  locks?: (input: unknown, context: Context) => unknown;
  /** It is a nested saga's, so its results go to code although an agent runs the task. */
  forCode?: true;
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
  showModel: is.callable<LoadedTool['showModel']>().optional(),
  input: z.custom((value) => value, 'expected a zod schema or a JSON Schema'),
  capture: is.callable<ToolFunction>().optional(),
  preview: is.callable<ToolFunction>().optional(),
  locks: is.callable<LoadedTool['locks']>().optional(),
  lockWait: is.positiveDuration.optional(),
  taskQueue: z.preprocess(
    (value) => (typeof value === 'string' ? { name: value } : value),
    z.strictObject({ name: z.string().trim().min(1).max(200), wait: is.positiveDuration.default(60_000) }).optional(),
  ),
  effect: z.enum(['read', 'write', 'irreversible', 'keep']).default('write'),
  compensate: z.preprocess(
    (value) => (typeof value === 'function' ? { execute: value } : value),
    operation(8).optional(),
  ),
  hold: z.boolean().optional(),
  approval: z.union([z.boolean(), is.callable<Exclude<LoadedTool['approval'], boolean>>()]).optional(),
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
  if (definition.lockWait && !definition.locks) return '`lockWait` goes only with `locks`';
  if (definition.summarize && definition.showModel) return 'it takes either `summarize` or `showModel`';
  const misplaced =
    (effect !== 'write' && given('compensate', 'capture')) ||
    (effect !== 'irreversible' && given('hold')) ||
    (effect !== 'read' && given('cache')) ||
    (effect === 'read' && given('reconcile', 'idempotent', 'repeatable', 'identity', 'preview'));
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

export const describeTool = (name: string, agent?: string): string =>
  `Tool ${JSON.stringify(name)}${agent ? ` of agent "${agent}"` : ''}`;

export async function loadTool(name: string, tool: unknown, agent: string | undefined, log: Log): Promise<LoadedTool> {
  const what = describeTool(name, agent);
  is.checkDefinition(`${what} has a name that`, is.name, name);
  if (isRecord(tool) && 'inputSchema' in tool && !('input' in tool)) {
    throw new DefinitionError(`${what} is an AI SDK tool. Give it to \`fromAiTool\`, from 'backstitch/ai-sdk'.`);
  }
  const definition = is.checkDefinition(what, definitionSchema, tool);
  const contradiction = contradictionIn(definition);
  if (contradiction) throw new DefinitionError(`${what} is not valid: ${contradiction}.`);

  const warn = (part: string) => log.warn({ tool: name, agent, part }, 'a part of a JSON Schema is not enforced');
  const input = await loadInput(definition.input, warn).catch((cause: unknown) => {
    throw new DefinitionError(`${what} is not valid: input: ${messageOf(cause)}.`, { cause });
  });
  for (const [index, example] of definition.examples.entries()) {
    const { error } = await validate(input.schema, () => example);
    if (error) throw new DefinitionError(`${what} has an invalid example ${index + 1}: ${error}.`);
  }

  const { effect, compensate: compensation, approvalExpiry = DAY } = definition;
  const { approval = agent !== undefined && effect === 'irreversible' } = definition;
  const policy = policyOf(definition);
  return { ...definition, name, input, approval, approvalExpiry, policy, forward: definition, compensation };
}

function policyOf(definition: Definition): Policy {
  const { effect, compensate, hold = true, taskQueue, redact, requires, identity, wording, cache } = definition;
  return {
    effect,
    forward: settlingOf(definition),
    compensation: compensate && settlingOf(compensate),
    hold: (effect === 'irreversible' && hold) || undefined,
    capture: definition.capture && true,
    route: taskQueue && { taskQueue: taskQueue.name, wait: taskQueue.wait },
    lockWait: definition.locks && (definition.lockWait ?? 300_000),
    sealed: definition.showModel && true,
    redact: redact.length > 0 ? redact : undefined,
    ...{ requires, identity, wording, cache: cache || undefined },
  };
}
