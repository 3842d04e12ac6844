import type { LanguageModelV4GenerateResult, LanguageModelV4ToolCall } from '@ai-sdk/provider';
import type { Called } from '../core/entries.js';
import type { BuiltIn, ModelCall, Reply, ThinkRequest } from '../core/ports.js';
import { Redactor } from '../core/redactor.js';
import { messageOf } from '../core/text.js';
import { decode, encode, isRecord, type Json } from '../core/values.js';
import type { AgentTool, LoadedAgent } from './load-agent.js';
import type { Log } from './log.js';
import { parseExactly } from '../core/exact-json.js';
import { Mender } from './mend.js';
import { CONFIDENCE } from './offer.js';
import { judge } from './policy-hook.js';
import { contextOf, logRefusal, prepare } from './prepare.js';
import { validate } from './validate.js';

/** What the model was offered on this turn. Nothing else can be called. */
export interface Turn {
  agent: LoadedAgent;
  /** It and those that it is nested in, outermost first. */
  line: LoadedAgent[];
  request: ThinkRequest;
  tools: Map<string, AgentTool>;
  builtIns: LoadedAgent['builtIns'];
  log: Log;
}

export type Generated = Pick<LanguageModelV4GenerateResult, 'content' | 'finishReason' | 'usage'>;

/** Turns what a model generated into a reply for the transcript, and each of its tool calls into a step. */
export async function readReply(turn: Turn, generated: Generated): Promise<{ reply: Reply; entries: Called[] }> {
  const { content: parts, finishReason, usage } = generated;
  const complete = ['stop', 'tool-calls', 'other'].includes(finishReason.unified);
  const usedIds = new Set(
    turn.request.transcript.flatMap((message) => ('results' in message && message.results?.map(({ id }) => id)) || []),
  );
  const content: object[] = [];
  const calls: ModelCall[] = [];
  const entries: Called[] = [];

  for (const part of parts) {
    const providerOptions = part.providerMetadata;
    if (part.type === 'reasoning' || (part.type === 'text' && (part.text.trim() || providerOptions))) {
      content.push({ type: part.type, text: part.text.toWellFormed(), providerOptions });
    } else if (part.type === 'custom') content.push({ type: part.type, kind: part.kind, providerOptions });
    else if (part.type === 'tool-call' && !part.providerExecuted) {
      // Ids only pair a call with its result, but providers refuse an empty or repeated one.
      let id = part.toolCallId;
      for (let n = usedIds.size + 1; !id || usedIds.has(id); n++) id = `call_${n}`;
      usedIds.add(id);
      // So do they a name outside their alphabet. The prefix keeps such a one from becoming that of a real tool.
      const name = /^[\w-]{1,64}$/.test(part.toolName)
        ? part.toolName
        : `_${part.toolName.replace(/[^\w-]/g, '_')}`.slice(0, 64);
      const { args, input } = argumentsOf(part, complete);
      content.push({ type: part.type, toolCallId: id, toolName: name, input, providerOptions });

      const builtIn = await readBuiltIn(turn, name, args);
      if (builtIn) calls.push({ id, name, ...builtIn });
      else {
        const called = await readCall(turn, entries, name, args);
        entries.push(called);
        calls.push({ id, name, step: called.step });
      }
    }
  }

  const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  const finalText = calls.length === 0 && complete && text.trim() ? text : undefined;
  const tokens = (usage.inputTokens.total ?? 0) + (usage.outputTokens.total ?? 0) || undefined;
  return { reply: { content: content as Json[], calls, finalText, tokens }, entries };
}

async function readCall(turn: Turn, earlier: Called[], name: string, args: () => unknown): Promise<Called> {
  const { agent, request, tools } = turn;
  const tool = tools.get(name);
  const mender = tool && new Mender(tool.offer.inputSchema, tool.policy.effect === 'read');
  let confidence = 0;
  const mendedArgs = () => {
    const given = args();
    if (!agent.statesConfidence || !isRecord(given)) return mender?.mend(given);
    const { [CONFIDENCE]: stated, ...rest } = given;
    if (typeof stated !== 'boolean' && Number(stated) >= 0 && Number(stated) <= 1) confidence = Number(stated);
    return mender?.mend(rest);
  };

  const known = [...request.known, ...new Set(earlier.filter(({ policy }) => policy).map((called) => called.tool))];
  const called = await prepare(
    { ...request, known, nextStep: request.nextStep + earlier.length },
    tools,
    name,
    mendedArgs,
  );
  if (tool && !called.problem) {
    await judge(turn.line, tool, called, { context: contextOf(request), confidence });
    if (mender?.mended.length) called.mended = mender.mended;
  }
  logRefusal(turn.log, request, called);
  return { ...called, turn: request.turn };
}

async function readBuiltIn({ builtIns, log, request }: Turn, name: string, args: () => unknown) {
  const tool = builtIns.get(name);
  if (!tool) return undefined;
  const mended = () => new Mender(tool.offer.inputSchema, true).mend(args());
  const input = await validate(tool.input, mended, { redactor: new Redactor([]) });
  if (input.error === undefined) {
    const fields = decode(input.value) as Record<string, unknown>;
    return { builtIn: (name === 'finish' ? { name, output: encode(fields.output) } : { ...fields, name }) as BuiltIn };
  }
  // Undoing is the safe side, so an abort counts whatever its arguments.
  if (name === 'abort') return { builtIn: { name, reason: 'It gave no reason.' } as const };
  const problem = { kind: 'invalid', message: `Invalid arguments: ${input.error}.` } as const;
  logRefusal(log, request, { tool: name, problem });
  return { problem };
}

/** `args` gives the arguments or throws why not. `input` is what goes back to the provider, which needs an object. */
function argumentsOf(call: LanguageModelV4ToolCall, complete: boolean): { args: () => unknown; input: unknown } {
  const refuse = (why: string) => () => {
    throw new Error(why);
  };
  try {
    const parse = () => parseExactly(call.input.trim() || '{}');
    const parsed = parse();
    encode(parsed);
    const input = isRecord(parsed) ? parsed : {};
    return { input, args: complete ? parse : refuse('the reply was cut off, so they may be incomplete') };
  } catch (error) {
    return { input: {}, args: refuse(`they are not usable JSON (${messageOf(error)})`) };
  }
}
