import type { Tool as ListedTool } from '@modelcontextprotocol/client';
import type { Effect } from '../../core/policy.js';
import { messageOf } from '../../core/text.js';
import { isRecord } from '../../core/values.js';
import { isRefusal, Rejected } from '../errors.js';
import type { ArgsOf, InputOf } from '../input-schema.js';
import type {
  Applied,
  Call,
  Compensation,
  CompensationCall,
  CompensationSettling,
  ToolOptions,
  Undoing,
} from '../tool.js';
import { McpToolError } from './results.js';

export type Args = Record<string, unknown>;

/** A compensation that is another call to the same server. */
type CallToUndo<Input, Before> = {
  tool: string;
  args: (applied: Applied<Input, unknown, Before>, call: CompensationCall) => Args;
} & CompensationSettling<Input, unknown, Before>;

export type McpToolOptions<Schema, TheEffect extends Effect, Hold, Before> = {
  /** In place of the server's schema: to narrow it, or to give the input a type. */
  input?: Schema;
  /** An argument in which the server takes an idempotency key. It gets the step's, and the model never sees it. */
  keyArgument?: string;
} & ToolOptions<NoInfer<ArgsOf<Schema>>, NoInfer<InputOf<Schema>>, unknown, TheEffect> &
  Undoing<
    NoInfer<InputOf<Schema>>,
    unknown,
    Hold,
    Before,
    | Compensation<NoInfer<InputOf<Schema>>, unknown, NoInfer<Before>>
    | CallToUndo<NoInfer<InputOf<Schema>>, NoInfer<Before>>
  >;

interface Server {
  find: (name: string) => Promise<ListedTool>;
  call: (name: string, args: Args, call: Call) => Promise<unknown>;
}

/** The definition of a declared tool. The server's annotations are only hints, and count for nothing. */
export async function definitionOf(
  server: Server,
  name: string,
  { keyArgument, ...options }: Args & { keyArgument?: string },
): Promise<object> {
  const { capture, compensate, effect } = options;
  const byCall =
    isRecord(compensate) && 'tool' in compensate ? (compensate as unknown as CallToUndo<unknown, unknown>) : undefined;
  // Where all is given, a worker that only routes the tool elsewhere needs no access to the server.
  const listed = options.input && options.description ? undefined : await server.find(name);
  if (listed && byCall) await server.find(byCall.tool);

  const execute = (input: Args, call: Call) =>
    server.call(name, keyArgument ? { ...input, [keyArgument]: call.key } : input, call);
  return {
    description: listed?.description || listed?.title,
    input: listed && without(keyArgument, listed.inputSchema),
    ...options,
    execute: effect === 'read' ? reading(execute) : execute,
    ...(typeof capture === 'function' && { capture: reading(capture as typeof execute) }),
    ...(byCall && { compensate: undoing(server, byCall) }),
  };
}

/** Nothing can be in doubt after a read, so the server's error is its answer. */
const reading = (read: (input: Args, call: Call) => unknown) => async (input: Args, call: Call) => {
  try {
    return await read(input, call);
  } catch (error) {
    throw error instanceof McpToolError ? new Rejected(error.message, { cause: error }) : error;
  }
};

function undoing(server: Server, { tool, args, ...settling }: CallToUndo<unknown, unknown>): object {
  if (typeof args !== 'function') throw new Error('its `compensate` names a tool, and needs a function `args` too.');
  async function execute(applied: Applied<unknown, unknown, unknown>, call: CompensationCall) {
    let given: Args;
    try {
      given = await Promise.resolve(args(applied, call));
    } catch (cause) {
      throw isRefusal(cause) ? cause : new Rejected(`Not sent: \`args\` failed (${messageOf(cause)}).`, { cause });
    }
    return server.call(tool, given, call);
  }
  return { ...settling, execute };
}

function without(field: string | undefined, schema: ListedTool['inputSchema']): object {
  if (field === undefined) return schema;
  const { [field]: removed, ...properties } = schema.properties ?? {};
  if (removed === undefined) throw new Error(`it has no argument "${field}" for its key.`);
  return { ...schema, properties, required: schema.required?.filter((name) => name !== field) };
}
