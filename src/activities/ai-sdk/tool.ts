import type { Effect } from '../../core/policy.js';
import { describeIssues } from '../../core/schema.js';
import { messageOf } from '../../core/text.js';
import type { Context } from '../../core/types.js';
import { isRecord } from '../../core/values.js';
import { DefinitionError, isRefusal, Rejected } from '../errors.js';
import { loadInput, type InputSchema } from '../input-schema.js';
import type { Call, DefinedTool, ToolOptions, Undoing } from '../tool.js';

/** What the AI SDK's `tool()` returns. Only its shape counts, so it may come from any version. */
export interface AiTool<Input, Output> {
  inputSchema: unknown;
  execute?: (input: Input, options: never) => AsyncIterable<Output> | PromiseLike<Output> | Output;
}

/** How such tools usually return an error. */
type Failure = { error: string | object } | { success: false } | { ok: false } | { isError: true };

export type AiToolOptions<Input, Output, TheEffect extends Effect, Hold, Before> = {
  /** Picks out the errors of its `execute` that mean that nothing happened. After any other, a write is in doubt. */
  rejectedWhen?: (error: Error & { code?: unknown }) => boolean;
  /** What its functions get as `context`. By default the task's. */
  context?: (context: Context) => unknown;
} & ToolOptions<Input, Input, NoInfer<Output>, TheEffect> &
  Undoing<Input, NoInfer<Exclude<Output, Failure>>, Hold, Before>;

type Callback = (input: unknown, options: object) => unknown;

interface Fields {
  description?: unknown;
  inputSchema: InputSchema | (() => InputSchema);
  contextSchema?: unknown;
  inputExamples?: { input: unknown }[];
  execute?: Callback;
  needsApproval?: boolean | Callback;
  toModelOutput?: (options: { toolCallId: string; input: unknown; output: unknown }) => unknown;
}

/** Makes a tool of the AI SDK's into one of Backstitch's. Give it its `effect` or `compensate`, and any other option. */
export function fromAiTool<
  Input,
  Output,
  const TheEffect extends Effect = 'write',
  const Hold extends boolean = true,
  Before = undefined,
>(
  aiTool: AiTool<Input, Output>,
  options: AiToolOptions<NoInfer<Input>, Output, TheEffect, Hold, Before>,
): DefinedTool<Input, Output, TheEffect, Hold> {
  const tool = aiTool as Fields;
  const { description, inputSchema, inputExamples, execute, needsApproval, toModelOutput } = tool;
  const { rejectedWhen, context: choose = (context: Context) => context, ...own } = { ...options };
  if (!execute)
    throw new DefinitionError('`fromAiTool` takes a tool that has `execute`, since the worker has to run it.');
  if (typeof description === 'function' && !own.description) {
    throw new DefinitionError(
      'The AI SDK tool has a function for its description. Give `fromAiTool` a fixed `description`.',
    );
  }

  const parseContext = contextParser(tool.contextSchema);
  async function optionsFor(context: Context, toolCallId = '') {
    try {
      const chosen = await parseContext(await choose(context));
      return { toolCallId, messages: [], context: chosen, experimental_context: chosen };
    } catch (cause) {
      throw new Rejected(`Not sent: the tool's context could not be made (${messageOf(cause)}).`, { cause });
    }
  }

  const definition = {
    description,
    input: typeof inputSchema === 'function' && !('~standard' in inputSchema) ? inputSchema() : inputSchema,
    examples: inputExamples?.map(({ input }) => input),
    approval:
      typeof needsApproval === 'function'
        ? async (input: unknown, context: Context) => Boolean(await needsApproval(input, await optionsFor(context)))
        : needsApproval || undefined,
    showModel:
      toModelOutput &&
      (async (output: unknown, input: unknown) => shownOf(await toModelOutput({ toolCallId: '', input, output }))),
    ...own,
    async execute(input: unknown, { key, signal, context }: Call) {
      const given = { ...(await optionsFor(context, key)), abortSignal: signal };
      try {
        const output = await lastOf(await execute.call(tool, input, given));
        if (own.effect !== 'read' && !own.check) throwIfFailure(output);
        return output;
      } catch (cause) {
        const { code } = Object(cause) as { code?: string };
        const error =
          typeof cause === 'object' && cause && 'message' in cause ? (cause as Error) : new Error(messageOf(cause));
        throw isRefusal(cause) || rejectedWhen?.(error) !== true
          ? cause
          : new Rejected(messageOf(cause), { code, cause });
      }
    },
  };
  return definition as DefinedTool<Input, Output, TheEffect, Hold>;
}

function contextParser(schema: unknown): (context: unknown) => unknown {
  if (!schema) return (context) => context;
  let loaded: ReturnType<typeof loadInput> | undefined;
  return async (context) => {
    const parsed = await (await (loaded ??= loadInput(schema, () => undefined))).schema.safeParseAsync(context);
    if (parsed.success) return parsed.data;
    throw new Error(describeIssues(parsed.error.issues));
  };
}

/** Taken at its word, it would be a write that landed. Nor does it show that nothing happened. */
function throwIfFailure(output: unknown): void {
  if (!isRecord(output)) return;
  const { error, success, ok, isError, message, code } = output;
  if (!error && success !== false && ok !== false && isError !== true) return;
  const said = [error, message].find((part) => part && part !== true) ?? 'The tool returned an error.';
  throw Object.assign(new Error(messageOf(said)), { code });
}

/** A tool that streams gives its result last. */
async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (const part of result as AsyncIterable<unknown>) last = part;
  return last;
}

/** The transcript holds text and JSON, so of other parts only the type is shown. */
function shownOf(output: unknown): unknown {
  const { type, value } = output as { type: string; value?: unknown };
  if (type === 'text' || type === 'json') return value;
  if (type !== 'content') return output;
  return (value as { type: string; text?: string }[]).map((part) =>
    part.type === 'text' ? part.text : { omitted: part.type },
  );
}
