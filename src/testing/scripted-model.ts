import type { LanguageModelV4, LanguageModelV4Content, LanguageModelV4Prompt } from '@ai-sdk/provider';
import { NOTICE_PREFIX } from '../core/transcript.js';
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
export interface SeenResult {
  tool: string;
  status: 'done' | 'queued' | 'failed' | 'unsent';
  result?: unknown;
  message?: string;
  code?: string;
}

export interface Scene {
  /** How many replies the model has given in this task. */
  turn: number;
  input: string;
  results: SeenResult[];
  /** What the engine has told the model, such as a denial. */
  notices: string[];
  prompt: LanguageModelV4Prompt;
  signal?: AbortSignal;
}

export type Script = ScriptedReply[] | ((scene: Scene) => ScriptedReply | PromiseLike<ScriptedReply>);

/**
 * A model that follows a script: a list with one reply for each turn, or a function. It keeps no state and goes by the
 * prompt alone, so one of them serves any number of tasks, and a worker that restarts.
 */
export function scriptedModel(script: Script): LanguageModelV4 {
  return {
    specificationVersion: 'v4',
    provider: 'backstitch',
    modelId: 'scripted',
    supportedUrls: {},
    async doGenerate({ prompt, abortSignal }) {
      const scene = { ...sceneOf(prompt), signal: abortSignal };
      const reply = typeof script === 'function' ? await script(scene) : script[scene.turn];
      const content = contentOf(
        reply ?? { tool: 'abort', args: { reason: 'The script has no more replies.' } },
        scene.turn,
      );
      return {
        content,
        finishReason: { unified: typeof reply === 'string' ? 'stop' : 'tool-calls', raw: undefined },
        usage: {
          inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
          outputTokens: { total: 0, text: 0, reasoning: 0 },
        },
        warnings: [],
      };
    },
    doStream: () => Promise.reject(new Error('A scripted model does not stream.')),
  };
}

function sceneOf(prompt: LanguageModelV4Prompt): Scene {
  const [input = '', ...later] = prompt.flatMap((message) =>
    message.role === 'user' ? message.content.flatMap((part) => (part.type === 'text' ? [part.text] : [])) : [],
  );
  const results = prompt
    .flatMap((message) => (message.role === 'tool' ? message.content : []))
    .flatMap((part) =>
      part.type === 'tool-result' && 'value' in part.output && isRecord(part.output.value)
        ? [{ tool: part.toolName, ...part.output.value } as SeenResult]
        : [],
    );
  const notices = later
    .filter((text) => text.startsWith(NOTICE_PREFIX))
    .map((text) => text.slice(NOTICE_PREFIX.length));
  return { turn: prompt.filter(({ role }) => role === 'assistant').length, input, results, notices, prompt };
}

function contentOf(reply: ScriptedReply, turn: number): LanguageModelV4Content[] {
  if (typeof reply === 'string') return [{ type: 'text', text: reply }];
  return [reply].flat().map(({ tool, args = {}, id }, index) => ({
    type: 'tool-call',
    toolCallId: id ?? `call_${turn}_${index}`,
    toolName: tool,
    input: typeof args === 'string' ? args : JSON.stringify(args),
  }));
}
