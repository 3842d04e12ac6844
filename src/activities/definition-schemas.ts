import type { LanguageModel } from 'ai';
import { z } from 'zod';
import { millisecondsOf, NOT_A_DURATION } from '../core/duration.js';
import { describeIssues } from '../core/schema.js';
import { isRecord } from '../core/values.js';
import type { FromContext } from './agent.js';
import { DefinitionError } from './errors.js';

/** Parses a definition, or throws an error that names it and what is wrong. */
export function checkDefinition<Schema extends z.ZodType>(what: string, schema: Schema, value: unknown) {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new DefinitionError(`${what} is not valid: ${describeIssues(parsed.error.issues)}.`);
  return parsed.data;
}

export const callable = <Fn>() => z.custom<Fn>((value) => typeof value === 'function', 'expected a function');

export const zodSchema = z.custom<z.ZodType>((value) => value instanceof z.ZodType, 'expected a zod 4 schema');

export const duration = z.unknown().transform(millisecondsOf).pipe(z.number(NOT_A_DURATION));

export const positiveDuration = duration.refine((value) => value > 0, 'expected more than zero');

export const retry = (attempts: number) =>
  z
    .strictObject({
      attempts: z.int().min(1).max(100).default(attempts),
      initialDelay: duration.default(1000),
      maxDelay: duration.default(60_000),
    })
    .prefault({});

/** What every model provider accepts as a tool's name. */
export const name = z
  .string()
  .regex(/^[a-z][\w-]{0,63}$/i, 'expected a letter, then up to 63 letters, digits, underscores or hyphens');

export const toolsByName = z.custom<Record<string, unknown>>(isRecord, 'expected an object of tools by name');

export const text = z.union([z.string().min(1), callable<() => string>()]);

export const model = z.custom<FromContext<LanguageModel>>(
  (value) =>
    ['function', 'string'].includes(typeof value) || (isRecord(value) && typeof value.doGenerate === 'function'),
  'expected an AI SDK language model, or a function of the context that returns one',
);
