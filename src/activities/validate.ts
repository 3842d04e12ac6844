import type { z } from 'zod';
import { describeIssues } from '../core/schema.js';
import { messageOf } from '../core/text.js';
import { encode, type Encoded } from '../core/values.js';

export type Validated = { value: Encoded; error?: undefined } | { error: string };

/**
 * Parses a value once, and encodes the result for history. Defaults and transforms never run again, so every attempt
 * and the compensation see the same thing.
 */
export async function validate(
  schema: z.ZodType | undefined,
  value: () => unknown,
  maxBytes?: number,
): Promise<Validated> {
  let data;
  try {
    const parsed = schema ? await schema.safeParseAsync(value()) : { data: value() };
    if ('error' in parsed && parsed.error) return { error: describeIssues(parsed.error.issues) };
    data = parsed.data;
  } catch (error) {
    return { error: messageOf(error) };
  }
  try {
    return { value: encode(data, { exact: true, maxBytes }) };
  } catch (error) {
    return { error: `it cannot be stored as it is (${messageOf(error)})` };
  }
}
