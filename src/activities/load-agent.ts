import { z } from 'zod';
import { DEFAULT_FALLBACKS, type AgentPlan } from '../core/agent/plan.js';
import { LIMITS } from '../core/limits.js';
import { isRecord } from '../core/values.js';
import type { AgentDefinition } from './agent.js';
import { BUILT_IN_NAMES, builtInTools } from './built-in-tools.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import { zodInput } from './input-schema.js';
import { loadNested, type Inner } from './load-nested.js';
import { describeTool, type LoadedTool } from './load-tool.js';
import { nestedIn } from './nested-tool.js';
import { describe, offerOf, type Offer } from './offer.js';
import type { ToolLoader } from './tool-loader.js';

type Definition = AgentDefinition<string, z.ZodType, z.ZodType>;

const replyKinds = z.enum(Object.keys(DEFAULT_FALLBACKS) as (keyof typeof DEFAULT_FALLBACKS)[]);

const definitionSchema = z.strictObject({
  name: is.name,
  model: is.model,
  instructions: is.text.optional(),
  tools: is.toolsByName,
  groups: z.record(is.name, z.strictObject({ description: z.string(), tools: is.toolsByName })).default({}),
  input: is.zodSchema.default(z.string().regex(/\S/, 'expected some text')),
  output: is.zodSchema.optional(),
  policy: is.callable<Definition['policy']>().optional(),
  variants: is.callable<Definition['variants']>().optional(),
  confirmWrites: z.boolean().optional(),
  statesConfidence: z.boolean().optional(),
  verify: is.callable<Definition['verify']>().optional(),
  onOutcome: is.callable<Definition['onOutcome']>().optional(),
  onToken: is.callable<Definition['onToken']>().optional(),
  replies: z.partialRecord(replyKinds, is.text).optional(),
  deadline: is.positiveDuration.default(3600_000),
  idleTimeout: is.positiveDuration.default(1800_000),
  limits: z
    .strictObject({
      turns: z.int().min(1).default(200),
      calls: z.int().min(1).default(500),
      tokens: z.int().min(1).default(10_000_000),
      transcriptChars: z.int().min(1000).max(2_000_000).default(200_000),
      resultChars: z.int().min(100).max(LIMITS.valueBytes).default(12_000),
    })
    .prefault({}),
  retry: is.retry(5),
  settings: z
    .strictObject({
      maxOutputTokens: z.int().min(1).optional(),
      temperature: z.number().optional(),
      providerOptions: z.custom<NonNullable<Definition['settings']>['providerOptions']>(isRecord).optional(),
    })
    .optional(),
});

export interface AgentTool extends LoadedTool {
  offer: Offer;
  group?: string;
  inner?: Inner;
}

/** An agent whose definition has been checked. */
export interface LoadedAgent extends Omit<z.output<typeof definitionSchema>, 'tools'> {
  plan: AgentPlan;
  /** Those in groups too. */
  tools: Map<string, AgentTool>;
  builtIns: Map<string, { input: z.ZodType; offer: Offer }>;
}

export async function loadAgent(agent: unknown, loader: ToolLoader, depth = 0): Promise<LoadedAgent> {
  const what = isRecord(agent) && typeof agent.name === 'string' ? `Agent "${agent.name}"` : 'An agent';
  if (depth > LIMITS.nestedDepth) throw new DefinitionError(`${what} is nested more than ${LIMITS.nestedDepth} deep.`);
  const definition = is.checkDefinition(what, definitionSchema, agent);
  const { output, groups, idleTimeout, retry: modelRetry, verify, onOutcome } = definition;
  const { transcriptChars: transcriptBudget, resultChars: resultBudget, ...limits } = definition.limits;

  const aboutGroups = Object.entries(groups).map(([name, group]): [string, string] => [name, group.description]);
  const builtIns: LoadedAgent['builtIns'] = new Map();
  for (const [name, { description, input }] of builtInTools(output, aboutGroups)) {
    builtIns.set(name, {
      input,
      offer: await offerOf(name, description, zodInput(input), `${what} has an output that`),
    });
  }
  const flags = { verify: verify && true, onOutcome: onOutcome && true, typedOutput: output && true } as const;
  const plan = { limits, transcriptBudget, resultBudget, idleTimeout, modelRetry, ...flags };
  return { ...definition, plan, tools: await loadAgentTools(definition, loader, depth), builtIns };
}

async function loadAgentTools(
  agent: z.output<typeof definitionSchema>,
  loader: ToolLoader,
  depth: number,
): Promise<Map<string, AgentTool>> {
  const tools = new Map<string, AgentTool>();
  const sets = [[undefined, agent] as const, ...Object.entries(agent.groups)];
  for (const [group, set] of sets) {
    for (const [name, given] of Object.entries(set.tools)) {
      const nested = nestedIn(given);
      const place = {
        name,
        parent: agent.name,
        loader,
        loadAgent: (inner: unknown) => loadAgent(inner, loader, depth + 1),
      };
      const tool = await (nested
        ? loadNested(given as object, nested, place)
        : loader.loadOne(name, given, agent.name));
      const what = describeTool(name, agent.name);
      if (BUILT_IN_NAMES.includes(name)) throw new DefinitionError(`${what} has a built-in's name. Rename it.`);
      if (tools.has(name)) throw new DefinitionError(`${what} is given twice.`);
      if (!tool.description) throw new DefinitionError(`${what} needs a description for the model.`);
      tools.set(name, {
        ...tool,
        group,
        offer: await offerOf(name, describe(tool), tool.input, `${what} has an input that`),
      });
    }
  }

  for (const { name, policy, offer } of tools.values()) {
    const refuse = (why: string) => new DefinitionError(`${describeTool(name, agent.name)} is not valid: ${why}.`);
    const unknownTool = policy.requires?.find((other) => other === name || !tools.has(other));
    if (unknownTool) throw refuse(`it requires "${unknownTool}", which is not another tool of that agent`);
    const fields = [...(policy.identity ?? []), ...(policy.wording ?? [])];
    const unknownField = fields.find((field) => !offer.inputSchema.properties?.[field]);
    if (unknownField)
      throw refuse(`its \`identity\` or \`wording\` names "${unknownField}", which is not in its input`);
  }
  return tools;
}
