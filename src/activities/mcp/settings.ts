import {
  isJSONRPCRequest,
  StreamableHTTPClientTransport,
  type StreamableHTTPClientTransportOptions,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { z } from 'zod';
import { Redactor } from '../../core/redactor.js';
import { checkDefinition } from '../definition-schemas.js';

export interface StdioSettings {
  command: string;
  args?: string[];
  /** Besides a few such as `PATH` and `HOME`, the server gets only these. */
  env?: Record<string, string>;
  cwd?: string;
  /** By default the server writes to the worker's standard error. */
  stderr?: 'inherit' | 'ignore';
}

export interface HttpSettings {
  url: string | URL;
  headers?: Record<string, string>;
  authProvider?: StreamableHTTPClientTransportOptions['authProvider'];
}

export type Settings = StdioSettings | HttpSettings;

const strings = z.record(z.string(), z.string());

const stdioSchema = z.strictObject({
  command: z.string().min(1),
  args: z.array(z.string()).optional(),
  env: strings.optional(),
  cwd: z.string().optional(),
  stderr: z.enum(['inherit', 'ignore']).optional(),
});

const httpSchema = z.strictObject({
  url: z.coerce.string().pipe(z.url({ protocol: /^https?$/ })),
  // `fetch` would quote a value that it refuses.
  headers: z.record(z.string(), z.string().regex(/^[^\r\n\0]*\s*$/, 'expected one line')).optional(),
  authProvider: z.custom<HttpSettings['authProvider']>().optional(),
});

export const checkSettings = (settings: object): Settings =>
  checkDefinition('The MCP server', 'url' in settings ? httpSchema : stdioSchema, settings);

/** The code of the error that stands in for an answer which will never come. */
export const STREAM_ENDED = -31_999;

/** The SDK's own transport leaves such a request waiting until its time limit. */
class HttpTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: STREAM_ENDED, message: 'The connection closed before an answer came.' };
    // The client ignores a second answer to a request.
    const onRequestStreamEnd = () => this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return super.send(message, { onRequestStreamEnd, ...options });
  }
}

export function transportFor(settings: Settings): Transport {
  if ('command' in settings) return new StdioClientTransport(settings);
  const { url, headers, authProvider } = settings;
  return new HttpTransport(new URL(url), { requestInit: { headers }, authProvider });
}

/** Not the path, the query or the arguments, which often hold secrets. */
export const labelOf = (settings: Settings): string =>
  `The MCP server ${'command' in settings ? `"${settings.command}"` : `at ${new URL(settings.url).host}`}`;

const SHORTEST_CREDENTIAL = 12;

/** For a server's errors, which may quote what it was given. */
export function redactorFor(settings: Settings): Redactor {
  const redactor = new Redactor([]);
  const named = 'command' in settings ? settings.env : settings.headers;
  redactor.learn(named);
  const url = 'url' in settings ? new URL(settings.url) : undefined;
  const others = url
    ? [...Object.values(named ?? {}), url.password, ...url.pathname.split('/'), ...url.searchParams.values()]
    : Object.values(named ?? {}).flatMap((value) => /:\/\/[^/:]*:([^@]+)@/.exec(value)?.[1] ?? []);
  // By the word, since a server may quote a token without its "Bearer".
  for (const word of others.flatMap((value) => value.split(/\s+/))) {
    if (!url || word.length >= SHORTEST_CREDENTIAL) redactor.add(word);
  }
  return redactor;
}
