import { ReadableStream } from 'node:stream/web';
import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4Prompt,
  LanguageModelV4StreamPart,
  LanguageModelV4Text,
  LanguageModelV4ToolCall,
} from '@ai-sdk/provider';
import { NOTICE_PREFIX, type Shown } from '../core/transcript.js';
import { isRecord } from '../core/values.js';

export interface ScriptedCall {
  tool: string;
  /** A string is sent as it is, so that a script can send broken JSON. */
  args?: unknown;
  id?: string;
}

/** Text, one call, or several calls in one turn. */
export type ScriptedReply = string | ScriptedCall | ScriptedCall[];

/** The result of an earlier call, as the model is shown it. */
export interface SeenResult extends Shown {
  tool: string;
}

export interface Scene {
  /** How many replies of the model's the prompt holds. */
  turn: number;
  /** The first of `messages`. */
  input: string;
  /** What the user has said. */
  messages: string[];
  results: SeenResult[];
  /** What the engine has told the model, such as a denial. */
  notices: string[];
  /** The names of the tools on offer. */
  tools: string[];
  prompt: LanguageModelV4Prompt;
  signal?: AbortSignal;
}

export type Script = ScriptedReply[] | ((scene: Scene) => ScriptedReply | PromiseLike<ScriptedReply>);

const PROVIDER = 'backstitch';

export const isScripted = (model: unknown): boolean => isRecord(model) && model.provider === PROVIDER;

/**
 * A model that follows a script: a list with one reply for each turn, or a function. It keeps no state and goes by the
 * prompt alone, so one of them serves any number of tasks, and a worker that restarts.
 */
export function scriptedModel(script: Script): LanguageModelV4 {
  async function doGenerate({ prompt, tools = [], abortSignal }: LanguageModelV4CallOptions) {
    const scene = { ...sceneOf(prompt), tools: tools.map(({ name }) => name), signal: abortSignal };
    const reply = typeof script === 'function' ? await script(scene) : script[scene.turn];
    const lastError = scene.results.findLast(({ status }) => status === 'error')?.message;
    const reason = `The script has no more replies.${lastError ? ` The last error was: ${lastError}` : ''}`;
    return {
      content: contentOf(reply ?? { tool: 'abort', args: { reason } }, scene.turn),
      finishReason: { unified: typeof reply === 'string' ? 'stop' : 'tool-calls', raw: undefined } as const,
      usage: {
        inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 0, text: 0, reasoning: 0 },
      },
      warnings: [],
    };
  }

  async function doStream(options: LanguageModelV4CallOptions) {
    const { content, finishReason, usage } = await doGenerate(options);
    const parts = content.flatMap((part): LanguageModelV4StreamPart[] =>
      part.type === 'text'
        ? part.text.split(/(?<= )/).map((delta) => ({ type: 'text-delta', id: 'text', delta }))
        : [part],
    );
    return {
      stream: ReadableStream.from<LanguageModelV4StreamPart>([...parts, { type: 'finish', finishReason, usage }]),
    };
  }

  return {
    specificationVersion: 'v4',
    provider: PROVIDER,
    modelId: 'scripted',
    supportedUrls: {},
    doGenerate,
    doStream,
  };
}

function sceneOf(prompt: LanguageModelV4Prompt): Omit<Scene, 'tools'> {
  const texts = prompt.flatMap((message) =>
    message.role === 'user' ? message.content.flatMap((part) => (part.type === 'text' ? [part.text] : [])) : [],
  );
  const messages = texts.filter((text) => !text.startsWith(NOTICE_PREFIX));
  const results = prompt
    .flatMap((message) => (message.role === 'tool' ? message.content : []))
    .flatMap((part) =>
      part.type === 'tool-result' && 'value' in part.output && isRecord(part.output.value)
        ? [{ tool: part.toolName, ...(part.output.value as unknown as Shown) }]
        : [],
    );
  const notices = texts
    .filter((text) => text.startsWith(NOTICE_PREFIX))
    .map((text) => text.slice(NOTICE_PREFIX.length));
  return {
    turn: prompt.filter(({ role }) => role === 'assistant').length,
    input: messages[0] ?? '',
    messages,
    results,
    notices,
    prompt,
  };
}

function contentOf(reply: ScriptedReply, turn: number): (LanguageModelV4Text | LanguageModelV4ToolCall)[] {
  if (typeof reply === 'string') return [{ type: 'text', text: reply }];
  return [reply].flat().map(({ tool, args = {}, id }, index) => ({
    type: 'tool-call',
    toolCallId: id ?? `call_${turn}_${index}`,
    toolName: tool,
    input: typeof args === 'string' ? args : JSON.stringify(args),
  }));
}
