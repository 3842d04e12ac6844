import type { z } from 'zod';
import type { Redactor } from '../core/redactor.js';
import { describeIssues } from '../core/schema.js';
import { clip, messageOf } from '../core/text.js';
import { encode, encodeResult, type Encoded } from '../core/values.js';

export type Validated = { value: Encoded; error?: undefined } | { error: string };

interface Options {
  maxBytes?: number;
  /** With one, an error quotes each value that is wrong. */
  redactor?: Redactor;
}

/**
 * Parses a value once, and encodes the result for history. Defaults and transforms never run again, so every attempt
 * and the compensation see the same thing.
 */
export async function validate(
  schema: z.ZodType | undefined,
  value: () => unknown,
  { maxBytes, redactor }: Options = {},
): Promise<Validated> {
  let data;
  try {
    data = value();
    const parsed = await schema?.safeParseAsync(data);
    if (parsed?.error)
      return { error: describeIssues(redactor ? quoting(parsed.error.issues, data, redactor) : parsed.error.issues) };
    if (parsed) data = parsed.data;
  } catch (error) {
    return { error: messageOf(error) };
  }
  try {
    return { value: encode(data, { exact: true, maxBytes }) };
  } catch (error) {
    return { error: `it cannot be stored as it is (${messageOf(error)})` };
  }
}

function quoting(issues: z.core.$ZodIssue[], data: unknown, redactor: Redactor) {
  const shown = redactor.whole(encodeResult(data));
  return issues.map(({ path, message }) => {
    const got = path.reduce<unknown>((part, key) => (Object(part) as Record<PropertyKey, unknown>)[key], shown);
    return {
      path,
      message: got === undefined || path.length === 0 ? message : `${message} (got ${clip(JSON.stringify(got), 100)})`,
    };
  });
}
