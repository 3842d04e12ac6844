import type { JSONSchema7 } from '@ai-sdk/provider';
import { asSchema, type FlexibleSchema } from 'ai';
import { z } from 'zod';
import type { Issue, Schema as StandardSchema } from '../core/schema.js';
import { messageOf } from '../core/text.js';
import { isRecord } from '../core/values.js';
import { compileJsonSchema } from './json-schema.js';

export type JsonSchema = JSONSchema7 | { readonly type: string; readonly [keyword: string]: unknown };

/** What the AI SDK's `jsonSchema` and `zodSchema` return. */
interface AiSchema<Value> {
  readonly _type: Value;
  readonly jsonSchema: unknown;
}

export type InputSchema = StandardSchema<unknown> | AiSchema<unknown> | JsonSchema;

/** What a tool's functions get. */
export type InputOf<Schema> = Schema extends z.ZodType
  ? z.output<Schema>
  : Schema extends StandardSchema<infer Value>
    ? Value
    : Schema extends AiSchema<infer Value>
      ? Value
      : Record<string, unknown>;

/** What its callers give. */
export type ArgsOf<Schema> = Schema extends z.ZodType
  ? z.input<Schema>
  : Schema extends StandardSchema<unknown, infer Args>
    ? Args
    : InputOf<Schema>;

export interface LoadedInput {
  schema: z.ZodType;
  /** For a model. It throws where there is none. */
  asJsonSchema(): JSONSchema7 | PromiseLike<JSONSchema7>;
}

export const zodInput = (schema: z.ZodType): LoadedInput => ({
  schema,
  asJsonSchema: () => z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }) as JSONSchema7,
});

/** `warn` hears of the parts of a JSON Schema that cannot be enforced. */
export async function loadInput(given: unknown, warn: (text: string) => void): Promise<LoadedInput> {
  if (given instanceof z.ZodType) return zodInput(given);
  const fields = Object(given) as object;
  if ('~standard' in fields || 'jsonSchema' in fields) {
    const schema = asSchema(given as FlexibleSchema<unknown>);
    const { validate } = schema;
    // The AI SDK itself lets anything through such a schema.
    if (!validate) return jsonInput(await schema.jsonSchema, warn);
    const check = async (value: unknown) => {
      const result = await validate(value);
      return result.success ? result : { issues: issuesIn(result.error) };
    };
    return { schema: checkedBy(check), asJsonSchema: () => schema.jsonSchema };
  }
  // Any object is a JSON Schema that takes everything, a zod shape too.
  if (isRecord(given) && typeof given.type === 'string') return jsonInput(given, warn);
  throw new Error('expected a zod schema, or a JSON Schema with a `type`');
}

function jsonInput(json: JSONSchema7, warn: (text: string) => void): LoadedInput {
  const issuesOf = compileJsonSchema(json, warn);
  return { schema: checkedBy((value) => issuesOf(value) ?? { value }), asJsonSchema: () => json };
}

type Checked = { value: unknown } | { issues: readonly Issue[] };

const checkedBy = (check: (value: unknown) => Checked | Promise<Checked>) =>
  z.unknown().transform(async (input, context) => {
    const checked = await check(input);
    if ('value' in checked) return checked.value;
    for (const { message, path = [] } of checked.issues) {
      const keys = path.map((part) => (typeof part === 'object' ? part.key : part));
      context.issues.push({ code: 'custom', message, path: keys, input });
    }
    return z.NEVER;
  });

/** The AI SDK's own message quotes the whole value, secrets and all. */
function issuesIn(error: Error): readonly Issue[] {
  const inner: unknown = error.name === 'AI_TypeValidationError' ? error.cause : error;
  const issues = isRecord(inner) ? inner.issues : inner;
  return Array.isArray(issues) && issues.length > 0 ? (issues as Issue[]) : [{ message: messageOf(inner) }];
}
