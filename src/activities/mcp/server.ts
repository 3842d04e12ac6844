import type { JSONSchema7 } from '@ai-sdk/provider';
import type { ClientOptions, Tool as ListedTool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import type { Effect } from '../../core/policy.js';
import { derivedKey } from '../../core/keys.js';
import { canonical } from '../../core/readable.js';
import { describeIssues } from '../../core/schema.js';
import { messageOf } from '../../core/text.js';
import type { Context } from '../../core/types.js';
import { encodeResult, isRecord } from '../../core/values.js';
import * as is from '../definition-schemas.js';
import { Rejected } from '../errors.js';
import type { ArgsOf, InputSchema, JsonSchema } from '../input-schema.js';
import { compileJsonSchema } from '../json-schema.js';
import type { Log } from '../log.js';
import { IMPORTED, type Imported, type ToolSource } from '../tool-loader.js';
import type { Call, DefinedTool } from '../tool.js';
import { isHung, START_TIMEOUT } from './connection.js';
import { Pool } from './pool.js';
import { errorFor, McpToolError, outputOf } from './results.js';
import { checkSettings, type HttpSettings, type StdioSettings } from './settings.js';
import { definitionOf, type Args, type McpToolOptions } from './tool.js';

type WithOverrides<Given> = Given & {
  /** Settings that differ by caller, such as a tenant's credentials. Each distinct set has a connection of its own. */
  perContext?: (context: Context) => Partial<Given> | PromiseLike<Partial<Given>>;
};

export type McpServerOptions = (WithOverrides<StdioSettings> | WithOverrides<HttpSettings>) & {
  /** Picks out the server's errors that mean that nothing happened. After any other, a write is in doubt. */
  rejectedWhen?: (error: McpToolError) => boolean;
  /** For the SDK's `Client`. */
  clientOptions?: ClientOptions;
};

/** Well inside an attempt's usual time limit, so that a server which is slow to start leaves no call in doubt. */
const CONNECT_PATIENCE = 10_000;
const KEY_IN_META = 'backstitch/idempotency-key';

const optionsSchema = z.looseObject({
  perContext: is.callable<(context: Context) => unknown>().optional(),
  rejectedWhen: is.callable<(error: McpToolError) => unknown>().optional(),
  clientOptions: z.custom<ClientOptions>(isRecord).optional(),
});

export class McpServer {
  private readonly rejectedWhen;
  private readonly pool: Pool;
  private listing?: Promise<void>;
  private listed = new Map<string, ListedTool & { issuesOf: ReturnType<typeof compileJsonSchema> }>();
  private readonly declared = new Set<string>();
  private readonly source: ToolSource = { report: (log) => this.report(log), close: () => this.close() };

  constructor(options: McpServerOptions) {
    const { perContext, rejectedWhen, clientOptions, ...settings } = is.checkDefinition(
      'The MCP server',
      optionsSchema,
      options,
    );
    this.rejectedWhen = rejectedWhen;
    this.pool = new Pool(checkSettings(settings), perContext, clientOptions);
  }

  /** Declares one of the server's tools. Its schema and description are fetched when the worker starts. */
  tool<
    Schema extends InputSchema = JsonSchema,
    const TheEffect extends Effect = 'write',
    const Hold extends boolean = true,
    Before = undefined,
  >(
    name: string,
    options: McpToolOptions<Schema, TheEffect, Hold, Before>,
  ): DefinedTool<ArgsOf<Schema>, unknown, TheEffect, Hold> {
    this.declared.add(name);
    const server = { find: this.find.bind(this), call: this.send.bind(this) };
    const imported: Imported = {
      source: this.source,
      definition: (more) => definitionOf(server, name, { ...options, ...more }),
    };
    return { [IMPORTED]: imported } as object as DefinedTool<ArgsOf<Schema>, unknown, TheEffect, Hold>;
  }

  /** Calls any of the server's tools. From a `capture`, a `reconcile` or a compensation, pass that function's `call`. */
  call(tool: string, args: Args, call?: Call): Promise<unknown> {
    // Under the step's own key, a server would take this request for the write, or the write for this.
    const isUndo = call && 'forwardKey' in call && !('sentAt' in call);
    const key = isUndo ? derivedKey(call.key, `${tool} ${canonical(encodeResult(args))}`) : undefined;
    return this.send(tool, args, { ...call, key });
  }

  private async send(tool: string, args: Args, { key, signal, context }: Partial<Call>): Promise<unknown> {
    const connection = context ? await this.pool.connectionFor(context) : this.pool.main;
    const { inputSchema = { type: 'object' }, issuesOf } = this.listed.get(tool) ?? {};
    const { issues } = issuesOf?.(args) ?? {};
    if (issues) throw new Rejected(`Not sent: invalid arguments for ${tool}: ${describeIssues(issues)}.`);

    return connection.use(CONNECT_PATIENCE, async (client, retire) => {
      try {
        const result = await client.callTool(
          { name: tool, arguments: args, ...(key && { _meta: { [KEY_IN_META]: key } }) },
          {
            ...(signal && { signal, timeout: 2 ** 31 - 1 }),
            ...(key && { headers: { 'idempotency-key': key } }),
            // With its output schema, the SDK would throw over the result of a write that has landed.
            toolDefinition: { name: tool, inputSchema },
          },
        );
        return outputOf(result, tool);
      } catch (thrown) {
        const error = errorFor(thrown, tool, connection.label);
        error.message = connection.redactor.text(error.message);
        if (error instanceof McpToolError && this.rejectedWhen?.(error) === true)
          throw new Rejected(error.message, { cause: error });
        if (signal?.aborted) void isHung(client).then((hung) => hung && retire());
        else if (!(error instanceof McpToolError)) retire();
        throw error;
      }
    });
  }

  /** Ends its sessions and processes, once their calls have finished. A worker does this when it stops. */
  close(): Promise<void> {
    this.listing = undefined;
    return this.pool.close();
  }

  private async find(name: string): Promise<ListedTool> {
    const { main } = this.pool;
    await (this.listing ??= main.use(START_TIMEOUT, async (client) => {
      const { tools } = await client.listTools(undefined, { cacheMode: 'bypass' }).catch((error: unknown) => {
        throw new Error(`${main.label} did not list its tools: ${main.redactor.text(messageOf(error))}`);
      });
      this.listed = new Map(tools.map((tool) => [tool.name, { ...tool, issuesOf: checkerOf(tool) }]));
    }));
    const tool = this.listed.get(name);
    if (tool) return tool;
    throw new Error(`${main.label} has no tool "${name}". It has: ${[...this.listed.keys()].join(', ') || 'none'}.`);
  }

  private report(log: Log): void {
    const tools = [...this.listed.keys()].filter((name) => !this.declared.has(name));
    if (tools.length > 0)
      log.info({ server: this.pool.main.label, tools }, 'MCP tools that are not declared, and so not offered');
  }
}

/** A server's own refusal of arguments would leave the call in doubt. A schema that cannot be used checks nothing here. */
function checkerOf({ inputSchema }: ListedTool): ReturnType<typeof compileJsonSchema> {
  let check: ReturnType<typeof compileJsonSchema> | undefined;
  return (args) => {
    try {
      return (check ??= compileJsonSchema(inputSchema as JSONSchema7, () => undefined))(
        JSON.parse(JSON.stringify(args)),
      );
    } catch {
      return undefined;
    }
  };
}

/** An MCP server, over stdio or streamable HTTP. Nothing is started until a worker loads one of its tools. */
export const mcpServer = (options: McpServerOptions): McpServer => new McpServer(options);
