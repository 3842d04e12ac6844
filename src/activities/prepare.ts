import { z } from 'zod';
import { forDryRun } from '../core/dry-run.js';
import type { Called, Needs, Problem } from '../core/entries.js';
import { stepKey } from '../core/keys.js';
import { LIMITS } from '../core/limits.js';
import { TOOL_MISSING } from '../core/missing-tool.js';
import type { Position, PrepareRequest } from '../core/ports.js';
import { Redactor } from '../core/redactor.js';
import { qualified } from '../core/scope.js';
import { clip, messageOf } from '../core/text.js';
import type { Context } from '../core/types.js';
import { decode, type Encoded } from '../core/values.js';
import { HOOK_TIMEOUT } from '../protocol/names.js';
import * as is from './definition-schemas.js';
import type { Host } from './host.js';
import type { LoadedTool } from './load-tool.js';
import type { Log } from './log.js';
import { judge } from './policy-hook.js';
import { withTimeLimit } from './time-limit.js';
import { validate } from './validate.js';

/** The tools that this caller has. A test that throws hides its tool. */
export function availableTools<Tool extends LoadedTool>(tools: Map<string, Tool>, context: Context): Map<string, Tool> {
  const isAvailable = ([, { availableTo }]: [string, Tool]) => {
    try {
      return !availableTo || availableTo(context) === true;
    } catch {
      return false;
    }
  };
  return new Map([...tools].filter(isAvailable));
}

/** Makes a call into a step: numbered, validated and keyed. A call that cannot be made is a step with a problem. */
export async function prepare(
  position: Position,
  tools: Map<string, LoadedTool>,
  toolName: string,
  args: () => unknown,
): Promise<Called> {
  const { began, nextStep: step, known, within } = position;
  const tool = tools.get(toolName);
  // A dot in a name that no tool has must not make it that of a nested one.
  const name = qualified(within, clip(toolName, 64).replaceAll('.', '_'));
  const validated = tool && (await validate(tool.input.schema, args, { redactor: new Redactor(tool.redact) }));
  const input = validated && 'value' in validated ? validated.value : undefined;

  let problem: Problem | undefined;
  const invalid = (message: string) => ({ kind: 'invalid', message: clip(message) }) as const;
  if (!validated) problem = invalid(`There is no such tool. The tools are: ${[...tools.keys()].join(', ') || 'none'}.`);
  else if (validated.error !== undefined) problem = invalid(`Invalid arguments: ${validated.error}.`);
  const locks = tool && !problem ? locksOf(tool, input, position) : undefined;
  if (locks && 'error' in locks) problem = invalid(`Its tool's \`locks\` failed: ${locks.error}`);

  const policy = !tool || known.includes(name) ? undefined : began.dryRun ? forDryRun(tool.policy) : tool.policy;
  const needs = tool && !problem ? await needsOf(tool, input, position) : undefined;
  const key = stepKey(began.origin, step, name, input);
  const resources = locks && 'resources' in locks && !began.dryRun ? locks.resources : undefined;
  return {
    type: 'called',
    step,
    tool: name,
    key,
    input,
    policy,
    problem,
    needs,
    locks: resources,
    within: within?.step,
  };
}

/** A name made from a missing value would exclude no task that has the value. */
const resource = z
  .string()
  .min(1)
  .max(LIMITS.resourceLength)
  .refine((name) => !/\bundefined\b|\[object Object]/.test(name), 'a part of the name is undefined, or an object');

const resourcesSchema = z.array(resource).max(LIMITS.locksPerCall);

function locksOf(
  { locks }: LoadedTool,
  input: Encoded,
  position: Position,
): { resources?: string[] } | { error: string } | undefined {
  if (!locks) return undefined;
  try {
    const named = is.checkDefinition(
      'what it returned',
      resourcesSchema,
      [locks(decode(input), contextOf(position))].flat(),
    );
    // Sorted, so that no two calls take the same locks in opposite orders.
    return { resources: named.length > 0 ? [...new Set(named)].sort() : undefined };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

/** Only a clear no from the tool's own test spares a call its approval. */
async function needsOf(
  { approval, approvalExpiry, policy }: LoadedTool,
  input: Encoded,
  position: Position,
): Promise<Needs | undefined> {
  const wanted =
    typeof approval === 'function'
      ? await withTimeLimit(HOOK_TIMEOUT, undefined, () => approval(decode(input), contextOf(position))).catch(
          () => true,
        )
      : approval;
  const reason = policy.effect === 'irreversible' ? 'It cannot be undone.' : undefined;
  return wanted === false ? undefined : { operator: { expiry: approvalExpiry, reason } };
}

/** The same for a call that saga code makes. */
export async function prepareForSaga({ registry, log }: Host, request: PrepareRequest): Promise<Called> {
  const { agents, tools } = registry.placeOf(request);
  const context = contextOf(request);
  const called = await prepare(request, availableTools(tools, context), request.tool, () => decode(request.args));
  const tool = tools.get(request.tool);
  if (called.problem && !tool) called.problem.code = TOOL_MISSING;
  if (tool && !called.problem) await judge(agents, tool, called, { context, confidence: 1 });
  logRefusal(log, request, called);
  return called;
}

export const contextOf = ({ began }: Pick<Position, 'began'>) => decode(began.context) as Context;

export function logRefusal(log: Log, { began }: Position, { step, tool, problem }: Partial<Called>): void {
  if (problem) log.warn({ task: began.origin.workflowId, step, tool, error: problem }, 'call refused');
}
