import type { LanguageModel } from 'ai';
import { z } from 'zod';
import type { Began } from '../core/entries.js';
import { hashOf } from '../core/keys.js';
import { messageOf } from '../core/text.js';
import type { Context } from '../core/types.js';
import type { FromContext } from './agent.js';
import * as is from './definition-schemas.js';
import type { LoadedAgent } from './load-agent.js';
import type { Log } from './log.js';
import { describe } from './offer.js';
import { contextOf } from './prepare.js';
import { withTimeLimit } from './time-limit.js';

/** What it leaves out is the agent's own. */
export interface Variant {
  /** The percentage of new tasks that get it. The agent as it is defined gets what all variants leave of 100. */
  weight: number;
  instructions?: FromContext<string>;
  model?: FromContext<LanguageModel>;
  /** By tool. */
  descriptions?: Record<string, string>;
}

/** The name of the agent as it is defined. */
export const DEFAULT_VARIANT = 'default';

const TIME_LIMIT = 5000;

const schema = z
  .record(
    is.name,
    z.strictObject({
      weight: z.number().min(0).max(100),
      instructions: is.text.optional(),
      model: is.model.optional(),
      descriptions: z.record(z.string(), z.string().min(1)).optional(),
    }),
  )
  .refine(
    (variants) => !(DEFAULT_VARIANT in variants),
    `"${DEFAULT_VARIANT}" is the name of the agent as it is defined`,
  )
  .refine(
    (variants) => Object.values(variants).reduce((sum, { weight }) => sum + weight, 0) <= 100.001,
    'the weights come to over 100',
  );

/** In the order of their names, so that the order in which a store gives them moves no task. */
export async function variantsOf(agent: LoadedAgent, context: Context): Promise<Map<string, Variant>> {
  const given = await withTimeLimit(TIME_LIMIT, undefined, () => agent.variants?.(context) ?? {});
  const variants = Object.entries(is.checkDefinition('The set of variants', schema, given));
  const stray = variants
    .flatMap(([, { descriptions = {} }]) => Object.keys(descriptions))
    .find((tool) => !agent.tools.has(tool));
  if (stray) throw new Error(`A variant describes "${stray}", which is not a tool of the agent.`);
  return new Map(variants.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Trouble in the store of variants must not stop tasks, and the agent as it is defined is the safe side. */
const usableVariants = (agent: LoadedAgent, began: Began, log: Log) =>
  variantsOf(agent, contextOf({ began })).catch((error: unknown) => {
    log.error(
      { task: began.origin.workflowId, agent: agent.name, error: messageOf(error) },
      'the variants are not usable',
    );
    return new Map<string, Variant>();
  });

/** By the workflow's id, so that a conversation stays with one for as long as the weights do. */
export async function chooseVariant(agent: LoadedAgent, began: Began, log: Log): Promise<string> {
  let point = (100 * parseInt(hashOf(`${agent.name} ${began.origin.workflowId}`).slice(0, 8), 16)) / 2 ** 32;
  for (const [name, { weight }] of await usableVariants(agent, began, log)) if ((point -= weight) < 0) return name;
  return DEFAULT_VARIANT;
}

/** The agent as the task's variant has it now. Once that is withdrawn, it is the agent as it is defined. */
export async function asVariant(agent: LoadedAgent, began: Began, log: Log): Promise<LoadedAgent> {
  const { variant: name = DEFAULT_VARIANT } = began;
  const variant = name === DEFAULT_VARIANT ? undefined : (await usableVariants(agent, began, log)).get(name);
  if (!variant) return agent;
  const { instructions = agent.instructions, model = agent.model, descriptions = {} } = variant;
  const tools = new Map(agent.tools);
  for (const [tool, description] of Object.entries(descriptions)) {
    const own = tools.get(tool);
    if (own) tools.set(tool, { ...own, offer: { ...own.offer, description: describe({ ...own, description }) } });
  }
  return { ...agent, instructions: instructions as LoadedAgent['instructions'], model, tools };
}
