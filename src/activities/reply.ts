import type { LanguageModelV4GenerateResult, LanguageModelV4ToolCall } from '@ai-sdk/provider';
import type { Called } from '../core/entries.js';
import type { ModelCall, Reply, ThinkRequest } from '../core/ports.js';
import { clip, messageOf } from '../core/text.js';
import { decode, encode, isRecord, type Json } from '../core/values.js';
import type { LoadedAgent } from './load-agent.js';
import { prepare, type Host } from './prepare.js';
import { validate } from './validate.js';

/** Turns what a model generated into a reply for the transcript, and each of its tool calls into a step. */
export async function readReply(
  host: Host,
  agent: LoadedAgent,
  request: ThinkRequest,
  { content: parts, finishReason }: LanguageModelV4GenerateResult,
): Promise<{ reply: Reply; entries: Called[] }> {
  const complete = ['stop', 'tool-calls', 'other'].includes(finishReason.unified);
  const usedIds = new Set(request.transcript.flatMap((m) => (m.role === 'tool' ? m.results.map(({ id }) => id) : [])));
  const content: object[] = [];
  const calls: ModelCall[] = [];
  const entries: Called[] = [];

  async function readCall(name: string, args: () => unknown) {
    if (name === 'abort') return { abort: reasonIn(args) };
    if (name === 'finish') {
      const input = await validate(agent.finishInput, args);
      if (input.error === undefined)
        return { finish: { output: encode((decode(input.value) as { output: unknown }).output) } };
      return { problem: { kind: 'invalid', message: `Invalid arguments: ${input.error}.` } as const };
    }
    const known = [...request.known, ...new Set(entries.map(({ tool }) => tool))];
    const called = await prepare(host, { ...request, known, nextStep: request.nextStep + entries.length }, name, args);
    entries.push(called);
    return { step: called.step };
  }

  for (const part of parts) {
    const providerOptions = part.providerMetadata;
    if (part.type === 'reasoning' || (part.type === 'text' && (part.text || providerOptions))) {
      content.push({ type: part.type, text: part.text, providerOptions });
    } else if (part.type === 'custom') content.push({ type: part.type, kind: part.kind, providerOptions });
    else if (part.type === 'tool-call' && !part.providerExecuted) {
      // Ids only pair a call with its result, but providers refuse an empty or repeated one.
      let id = part.toolCallId;
      for (let n = usedIds.size + 1; !id || usedIds.has(id); n++) id = `call_${n}`;
      usedIds.add(id);
      const { args, input } = argumentsOf(part, complete);
      content.push({ type: part.type, toolCallId: id, toolName: part.toolName, input, providerOptions });
      calls.push({ id, name: part.toolName, ...(await readCall(part.toolName, args)) });
    }
  }

  const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  const finalText = calls.length === 0 && complete && text.trim() ? text : undefined;
  return { reply: { content: content as Json[], calls, finalText }, entries };
}

/** `args` gives the arguments or throws why not. `input` is what goes back to the provider, which needs an object. */
function argumentsOf(call: LanguageModelV4ToolCall, complete: boolean): { args: () => unknown; input: unknown } {
  const refuse = (why: string) => () => {
    throw new Error(why);
  };
  try {
    const parse = () => JSON.parse(call.input.trim() || '{}') as unknown;
    const parsed = parse();
    encode(parsed);
    const input = isRecord(parsed) ? parsed : {};
    return { input, args: complete ? parse : refuse('the reply was cut off, so they may be incomplete') };
  } catch (error) {
    return { input: {}, args: refuse(`they are not usable JSON (${messageOf(error)})`) };
  }
}

/** An abort counts whatever its arguments, since undoing is the safe side. */
function reasonIn(args: () => unknown): string {
  try {
    const { reason } = args() as { reason: string };
    return clip(`The model aborted the task: ${reason.trim()}`);
  } catch {
    return 'The model aborted the task.';
  }
}
