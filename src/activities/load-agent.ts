import type { JSONSchema7, LanguageModelV4FunctionTool } from '@ai-sdk/provider';
import type { LanguageModel } from 'ai';
import { z } from 'zod';
import type { AgentPlan } from '../core/agent.js';
import { messageOf } from '../core/text.js';
import { isRecord } from '../core/values.js';
import type { AgentDefinition, FromContext, Verification } from './agent.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import { describeTool, loadTools, type LoadedTool } from './load-tool.js';

type Settings = AgentDefinition<string, z.ZodType, z.ZodType>['settings'];

/** An agent whose definition has been checked. */
export interface LoadedAgent {
  name: string;
  model: FromContext<LanguageModel>;
  instructions?: FromContext<string>;
  settings?: Settings;
  input: z.ZodType;
  verify?: (verification: Verification<unknown>) => unknown;
  deadline: number;
  plan: AgentPlan;
  tools: Map<string, LoadedTool>;
  finishInput: z.ZodType<{ output: unknown }>;
  /** The tools as the model is shown them, with `finish` and `abort`. */
  offered: LanguageModelV4FunctionTool[];
}

const isModel = (value: unknown) => isRecord(value) && typeof value.doGenerate === 'function';

const definitionSchema = z.strictObject({
  name: is.name,
  model: z.custom<FromContext<LanguageModel>>(
    (value) => typeof value === 'function' || typeof value === 'string' || isModel(value),
    'expected an AI SDK language model, or a function of the context that returns one',
  ),
  instructions: z.union([z.string(), is.callable<() => string>()]).optional(),
  tools: z.custom<Record<string, unknown>>(isRecord, 'expected an object of tools by name'),
  input: is.zodSchema.default(z.string().regex(/\S/, 'expected some text')),
  output: is.zodSchema.optional(),
  verify: is.callable<LoadedAgent['verify']>().optional(),
  deadline: is.positiveDuration.default(3600_000),
  maxTurns: z.int().min(1).default(100),
  retry: is.retry(5),
  settings: z
    .strictObject({
      maxOutputTokens: z.int().min(1).optional(),
      temperature: z.number().optional(),
      providerOptions: z.custom<NonNullable<Settings>['providerOptions']>(isRecord).optional(),
    })
    .optional(),
});

const FINISH = 'Commit the task: its writes stay, and its queued calls are sent. Call it last, when the work is done.';
const ABORT = 'Give up on the task: all of its writes are undone, and its queued calls are never sent.';
const HELD = ' A call is queued, and sent only when the task commits.';

export function loadAgent(agent: unknown): LoadedAgent {
  const what = isRecord(agent) && typeof agent.name === 'string' ? `Agent "${agent.name}"` : 'An agent';
  const { maxTurns, retry, output, ...definition } = is.checkDefinition(what, definitionSchema, agent);
  const tools = loadTools(definition.tools, definition.name);
  const finishInput = z.object({ output: output ?? z.string().describe('The final reply to the user.') });

  const offered = [...tools.values()].map(({ name, description, input, policy }) => {
    const tool = describeTool(name, definition.name);
    if (name === 'finish' || name === 'abort') throw new DefinitionError(`${tool} has a built-in's name. Rename it.`);
    if (!description?.trim()) throw new DefinitionError(`${tool} needs a description for the model.`);
    return offer(name, policy.hold ? description + HELD : description, input, `${tool} has an input that`);
  });
  offered.push(
    offer('finish', FINISH, finishInput, `${what} has an output that`),
    offer('abort', ABORT, z.object({ reason: z.string() }), what),
  );

  const plan = { maxTurns, modelRetry: retry, verify: Boolean(definition.verify), typedOutput: Boolean(output) };
  return { ...definition, tools, plan, finishInput, offered };
}

function offer(name: string, description: string, input: z.ZodType, what: string): LanguageModelV4FunctionTool {
  try {
    const inputSchema = z.toJSONSchema(input, { io: 'input', target: 'draft-7' }) as JSONSchema7;
    if (inputSchema.type !== 'object') throw new Error('providers take only an object at the root');
    return { type: 'function', name, description, inputSchema };
  } catch (cause) {
    throw new DefinitionError(`${what} a model cannot be shown: ${messageOf(cause)}.`, { cause });
  }
}
