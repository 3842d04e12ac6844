import type { APICallError } from '@ai-sdk/provider';
import type { Thought } from '../core/ports.js';
import { messageOf } from '../core/text.js';
import { isRecord } from '../core/values.js';
import { retryAfterOf } from './http.js';

/** A provider's own message may quote the key, so only the debug log gets it. */
export function failureOf(error: unknown): Exclude<Thought, { reply: unknown }> {
  const { name, statusCode, data, isRetryable, responseHeaders } = Object(error) as Partial<APICallError>;
  if (statusCode === 401 || statusCode === 403) {
    return { failure: `The model's provider refused the credentials (HTTP ${statusCode}).`, retryable: false };
  }
  if (statusCode !== undefined) {
    const { code, type } = isRecord(data) && isRecord(data.error) ? data.error : {};
    const said = [code, type].filter((word) => typeof word === 'string' && /^[a-z_]{1,60}$/.test(word)).join(', ');
    return {
      failure: `The model's provider answered HTTP ${statusCode}${said && ` (${said})`}. The debug log has its message.`,
      retryable: isRetryable ?? false,
      retryAfter: retryAfterOf(responseHeaders?.['retry-after']),
    };
  }
  const message = messageOf(error).replace(
    /"[^]*" is an invalid header value/,
    'the key or another header is not valid',
  );
  return { failure: `The model call failed: ${message}`, retryable: isRetryable ?? name !== 'AI_LoadAPIKeyError' };
}

export const refusesTemperature = (error: unknown): boolean =>
  (Object(error) as Partial<APICallError>).statusCode === 400 && /temperature/i.test(messageOf(error));
