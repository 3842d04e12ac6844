import {
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  UnauthorizedError,
  type CallToolResult,
} from '@modelcontextprotocol/client';
import { Rejected, Unavailable } from '../errors.js';
import { errorForFetch } from '../http.js';
import { STREAM_ENDED } from './settings.js';

/** The server answered a call with an error. That alone does not say that nothing happened. */
export class McpToolError extends Error {
  override readonly name = 'McpToolError';

  constructor(
    message: string,
    /** The server's name for it. */
    readonly tool: string,
  ) {
    super(message);
  }
}

/** The structured content if there is any, else the text, else the parts as they are. */
export function outputOf({ content = [], structuredContent, isError }: CallToolResult, tool: string): unknown {
  const texts = content.flatMap((part) => (part.type === 'text' ? [part.text] : []));
  if (isError) throw new McpToolError(texts.join('\n') || JSON.stringify(structuredContent) || `${tool} failed.`, tool);
  return structuredContent ?? (texts.length === content.length ? texts.join('\n') : content);
}

/** With these a server turns a request away unread. The first two are what it says of a session that it has forgotten. */
const TRY_LATER = [400, 404, 408, 425, 429];

/** What a failed request means for its call. Only what cannot have been acted on is `Rejected` or `Unavailable`. */
export function errorFor(error: unknown, tool: string, label: string): Error {
  if (error instanceof McpToolError) return error;
  if (error instanceof ProtocolError && Number(error.code) !== STREAM_ENDED)
    return new McpToolError(error.message, tool);
  if (error instanceof UnauthorizedError)
    return new Rejected(`${label} refused the credentials.`, { code: 'http_401' });
  if (error instanceof SdkHttpError) {
    // Without the body, which tends to quote the credentials.
    const [message, code] = [`${label} answered ${error.status}`, `http_${error.status}`];
    if (TRY_LATER.includes(error.status)) return new Unavailable(message, { code });
    return [401, 403, 405, 413].includes(error.status) ? new Rejected(message, { code }) : new Error(message);
  }
  if (error instanceof SdkError && error.code === SdkErrorCode.NotConnected)
    return new Unavailable(`${label} has gone.`);
  return errorForFetch(`The call of ${tool}`, error);
}
