import type { LanguageModelV4FunctionTool } from '@ai-sdk/provider';
import { messageOf } from '../core/text.js';
import { DefinitionError } from './errors.js';
import type { LoadedInput } from './input-schema.js';
import type { LoadedTool } from './load-tool.js';
import type { Description } from './tool.js';

/** A tool as a model is shown it. */
export type Offer = LanguageModelV4FunctionTool;

export const CONFIDENCE = '_confidence';

export async function offerOf(name: string, description: string, input: LoadedInput, what: string): Promise<Offer> {
  try {
    const inputSchema = await input.asJsonSchema();
    if (inputSchema.type !== 'object') throw new Error('providers take only an object at the root');
    return { type: 'function', name, description, inputSchema };
  } catch (cause) {
    throw new DefinitionError(`${what} a model cannot be shown: ${messageOf(cause)}.`, { cause });
  }
}

export function withConfidence(offer: Offer): Offer {
  const { properties, required = [] } = offer.inputSchema;
  const description = 'How sure you are, from 0 to 1, that this call with these arguments is what the user wants.';
  const added = {
    properties: { ...properties, [CONFIDENCE]: { type: 'number', description } as const },
    required: [...required, CONFIDENCE],
  };
  return { ...offer, inputSchema: { ...offer.inputSchema, ...added } };
}

export function describe({ description, examples, policy }: LoadedTool): string {
  const { summary, useWhen, avoidWhen, returns } =
    typeof description === 'object' ? description : ({ summary: description } as Description);
  return [
    summary,
    useWhen && `Use when: ${useWhen}`,
    avoidWhen && `Do not use when: ${avoidWhen}`,
    returns && `Returns: ${returns}`,
    policy.requires && `These must have succeeded first: ${policy.requires.join(', ')}.`,
    policy.hold && 'A call is queued, and sent only when the task commits.',
    ...examples.map((example) => `Example: ${JSON.stringify(example)}`),
  ]
    .filter(Boolean)
    .join('\n');
}
