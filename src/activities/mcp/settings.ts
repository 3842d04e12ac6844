import { existsSync } from 'node:fs';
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
  /** What messages call it. */
  name?: string;
  command: string;
  args?: string[];
  /** Besides a few such as `PATH` and `HOME`, the server gets only these. */
  env?: Record<string, string>;
  cwd?: string;
  /** By default the server writes to the worker's standard error. */
  stderr?: 'inherit' | 'ignore';
}

export interface HttpSettings {
  /** What messages call it. */
  name?: string;
  url: string | URL;
  headers?: Record<string, string>;
  authProvider?: StreamableHTTPClientTransportOptions['authProvider'];
}

export type Settings = StdioSettings | HttpSettings;

const strings = z.record(z.string(), z.string());

const stdioSchema = z.strictObject({
  name: z.string().optional(),
  command: z.string().min(1),
  args: z.array(z.string()).optional(),
  env: strings.optional(),
  cwd: z.string().refine(existsSync, 'there is no such folder').optional(),
  stderr: z.enum(['inherit', 'ignore']).optional(),
});

const httpSchema = z.strictObject({
  name: z.string().optional(),
  url: z.coerce
    .string()
    .pipe(z.url({ protocol: /^https?$/ }))
    .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), 'give credentials in `headers`'),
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

export function transportFor(settings: Settings, redactor: Redactor): Transport {
  if ('command' in settings) return new StdioClientTransport(settings);
  const { url, headers, authProvider } = settings;
  const noting: typeof fetch = (input, init) => {
    hideWords(redactor, [new Headers(init?.headers).get('authorization') ?? '']);
    return fetch(input, init);
  };
  return new HttpTransport(new URL(url), { requestInit: { headers }, authProvider, fetch: authProvider && noting });
}

/** Not the path, the query or the arguments, which often hold secrets. */
export function labelOf(settings: Settings): string {
  if (settings.name) return `The MCP server "${settings.name}"`;
  return `The MCP server ${'command' in settings ? `run by ${settings.command}` : `at ${new URL(settings.url).host}`}`;
}

const SHORTEST_CREDENTIAL = 12;

/** By the word, since a server may quote a token without its "Bearer". */
function hideWords(redactor: Redactor, values: string[]): void {
  for (const word of values.flatMap((value) => value.split(/\s+/)))
    if (word.length >= SHORTEST_CREDENTIAL) redactor.add(word);
}

/** For a server's errors, which may quote what it was given. */
export function redactorFor(settings: Settings): Redactor {
  const redactor = new Redactor([]);
  if ('url' in settings) {
    const { pathname, searchParams } = new URL(settings.url);
    redactor.learn(settings.headers);
    hideWords(redactor, [...Object.values(settings.headers ?? {}), ...pathname.split('/'), ...searchParams.values()]);
    return redactor;
  }
  const { args = [], env = {} } = settings;
  redactor.learn(env);
  for (const [index, arg] of args.entries()) {
    const [, flag, value = args[index + 1]] = /^--?([\w-]+)(?:=(.*))?$/.exec(arg) ?? [];
    if (flag && value) redactor.learn({ [flag]: value });
  }
  for (const text of [...args, ...Object.values(env)]) redactor.add(/:\/\/[^/:]*:([^@]+)@/.exec(text)?.[1] ?? '');
  return redactor;
}
