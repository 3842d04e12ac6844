import { z } from 'zod';
import { RAN, success } from '../core/agent/results.js';
import type { Message, Shown } from '../core/transcript.js';
import { isRecord, type Json } from '../core/values.js';
import { chatLog, type Beat } from './chat-log.js';

const expectedCall = z.strictObject(
  {
    /** `null` is a reply to the user. */
    tool: z.string().nullable(),
    args: z.record(z.string(), z.unknown()).optional(),
  },
  'each expected call is { "tool": …, "args": { … } }, where `args` is optional',
);

export type ExpectedCall = z.output<typeof expectedCall>;

/** A conversation so far, and what the model should do next. */
export const caseSchema = z.strictObject({
  name: z.string().optional(),
  /** For whoever reads the file. */
  note: z.string().optional(),
  agent: z.string().optional(),
  context: z.unknown().optional(),
  messages: chatLog.refine((beats) => {
    const last = beats.at(-1);
    return (
      last &&
      (last.role === 'user' || (last.calls.length > 0 && last.calls.every(({ result }) => result !== undefined)))
    );
  }, "it has to end with the user's message, or with a tool's result"),
  expect: z.preprocess(
    (given) => (Array.isArray(given) ? (given as unknown[]) : [given]),
    z.array(expectedCall).min(1),
  ),
});

export type Case = z.output<typeof caseSchema> & { name: string };

/** The conversation as the engine would have kept it. */
export function transcriptOf(beats: Beat[]): Message[] {
  return beats.map((beat) => {
    if (beat.role === 'user') return { role: 'user', text: beat.text };
    const calls = beat.calls.map((call, index) => ({ ...call, id: `call_${beat.at}_${index}` }));
    const content: Json[] = calls.map(({ id, tool, args }) => {
      const input = parsed(args);
      return { type: 'tool-call', toolCallId: id, toolName: tool, input: isRecord(input) ? input : {} };
    });
    if (beat.text.trim()) content.unshift({ type: 'text', text: beat.text });
    const results = calls.map(({ id, tool, result = '' }) => ({ id, name: tool, shown: shownOf(parsed(result)) }));
    return { role: 'assistant', content, results: results.length > 0 ? results : undefined };
  });
}

function parsed(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return text;
  }
}

/** A case that was made from a task has the results as the engine showed them. Any other log does not say if a write was applied. */
function shownOf(result: Json): Shown {
  const isShown =
    isRecord(result) &&
    typeof result.message === 'string' &&
    ['success', 'empty', 'error'].includes(result.status as string);
  return isShown ? (result as unknown as Shown) : { ...success(RAN), result };
}
