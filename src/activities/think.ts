import type { APICallError, LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import { gateway, wrapLanguageModel } from 'ai';
import { LIMITS } from '../core/limits.js';
import type { ThinkRequest, Thought } from '../core/ports.js';
import { messageOf } from '../core/text.js';
import type { Context } from '../core/types.js';
import { decode, isRecord, sizeOf } from '../core/values.js';
import { MODEL_TIMEOUT } from '../protocol/names.js';
import type { FromContext } from './agent.js';
import { retryAfterOf } from './http.js';
import type { LoadedAgent } from './load-agent.js';
import type { Host } from './prepare.js';
import { promptOf } from './prompt.js';
import { readReply } from './reply.js';
import { withTimeLimit } from './time-limit.js';

/** One call of an agent's model, with the calls in its reply made into steps. Never throws. */
export async function think(host: Host, request: ThinkRequest, outer?: AbortSignal): Promise<Thought> {
  const { name, origin } = request.began;
  const started = performance.now();
  const line = () => ({ task: origin.workflowId, agent: name, durationMs: Math.round(performance.now() - started) });
  try {
    const agent = host.registry.agents.get(name);
    if (!agent) throw new Error(`The worker has no agent "${name}". Deploy one that has.`);
    const generated = await withTimeLimit(MODEL_TIMEOUT, outer, (signal) => generate(agent, request, signal));
    const thought = await readReply(host, agent, request, generated);
    if (sizeOf(thought) > LIMITS.valueBytes) {
      return {
        failure: `The model's reply, with its arguments, is over ${LIMITS.valueBytes} bytes.`,
        retryable: false,
      };
    }
    host.log.info({ ...line(), calls: thought.reply.calls.length }, 'model replied');
    return thought;
  } catch (error) {
    const failed = failureOf(error);
    if (!outer?.aborted) host.log.warn({ ...line(), error: failed.failure }, 'model failed');
    host.log.debug({ ...line(), error: messageOf(error) }, "the provider's message");
    return failed;
  }
}

async function generate(
  agent: LoadedAgent,
  { began, transcript }: ThinkRequest,
  abortSignal: AbortSignal,
): Promise<LanguageModelV4GenerateResult> {
  const context = decode(began.context) as Context;
  const resolve = <Value>(value: FromContext<Value>) =>
    typeof value === 'function' ? (value as (context: Context) => Value | PromiseLike<Value>)(context) : value;

  const chosen = await resolve(agent.model);
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const model = typeof chosen === 'string' ? provider.languageModel(chosen) : chosen;
  const prompt = promptOf(await resolve(agent.instructions), transcript);
  // Wrapping brings a model of an earlier AI SDK generation up to the current interface.
  return wrapLanguageModel({ model, middleware: [] }).doGenerate({
    ...agent.settings,
    prompt,
    tools: agent.offered,
    abortSignal,
  });
}

/** A provider's own message may quote the key, so only the debug log gets it. */
function failureOf(error: unknown): Exclude<Thought, { reply: unknown }> {
  const { name, statusCode, data, isRetryable, responseHeaders } = Object(error) as Partial<APICallError>;
  if (statusCode === 401 || statusCode === 403) {
    return { failure: `The model's provider refused the credentials (HTTP ${statusCode}).`, retryable: false };
  }
  if (statusCode !== undefined) {
    const { code, type } = isRecord(data) && isRecord(data.error) ? data.error : {};
    const said = [code, type].filter((word) => typeof word === 'string' && /^[a-z_]{1,60}$/.test(word)).join(', ');
    return {
      failure: `The model's provider answered HTTP ${statusCode}${said && ` (${said})`}. The debug log has its message.`,
      retryable: isRetryable ?? false,
      retryAfter: retryAfterOf(responseHeaders?.['retry-after']),
    };
  }
  const message = messageOf(error).replace(
    /"[^]*" is an invalid header value/,
    'the key or another header is not valid',
  );
  return { failure: `The model call failed: ${message}`, retryable: isRetryable ?? name !== 'AI_LoadAPIKeyError' };
}
