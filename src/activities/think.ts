import { randomUUID } from 'node:crypto';
import type { LanguageModelV4, LanguageModelV4CallOptions } from '@ai-sdk/provider';
import { gateway, wrapLanguageModel } from 'ai';
import { LIMITS } from '../core/limits.js';
import type { ThinkRequest, Thought } from '../core/ports.js';
import { ownName } from '../core/scope.js';
import { messageOf } from '../core/text.js';
import { sizeOf } from '../core/values.js';
import { MODEL_TIMEOUT } from '../protocol/names.js';
import { fromContext } from './agent.js';
import type { LoadedAgent } from './load-agent.js';
import { failureOf, refusesTemperature } from './model-errors.js';
import { withConfidence } from './offer.js';
import type { Host } from './host.js';
import { availableTools, contextOf } from './prepare.js';
import { promptOf } from './prompt.js';
import { readReply, type Generated, type Turn } from './reply.js';
import { collect } from './stream.js';
import { withTimeLimit } from './time-limit.js';
import { traceModelCall } from './tracing.js';
import { asVariant } from './variants.js';

const DEFAULT_TEMPERATURE = 0.2;

/** The models that have refused a temperature. */
const withoutTemperature = new Set<string>();

/** One call of an agent's model, with the calls in its reply made into steps. Never throws. */
export async function think(host: Host, request: ThinkRequest, outer?: AbortSignal): Promise<Thought> {
  const { name, origin } = request.began;
  const started = performance.now();
  const line = () => ({ task: origin.workflowId, agent: name, durationMs: Math.round(performance.now() - started) });
  try {
    const turn = await turnOf(host, request);
    const thought = await readReply(
      turn,
      await withTimeLimit(MODEL_TIMEOUT, outer, (signal) => generate(turn, signal)),
    );
    if (sizeOf(thought) > LIMITS.valueBytes) {
      return {
        failure: `The model's reply, with its arguments, is over ${LIMITS.valueBytes} bytes.`,
        retryable: false,
      };
    }
    for (const { tool, problem, mended } of request.began.dryRun ? [] : thought.entries) {
      if (request.repairing.includes(ownName(tool))) continue;
      const validity = problem?.kind === 'invalid' ? 'invalid' : mended ? 'mended' : 'valid';
      host.meters?.onModelCall(request.began, turn.agent.tools.has(ownName(tool)) ? tool : 'unknown', validity);
    }
    host.log.info({ ...line(), calls: thought.reply.calls.length, tokens: thought.reply.tokens }, 'model replied');
    return thought;
  } catch (error) {
    const failed = failureOf(error);
    if (!outer?.aborted) host.log.warn({ ...line(), error: failed.failure }, 'model failed');
    host.log.debug({ ...line(), error: messageOf(error) }, "the provider's message");
    return failed;
  }
}

async function turnOf({ registry, log, modelFor }: Host, request: ThinkRequest): Promise<Turn> {
  const { began, within } = request;
  const line = registry.placeOf(request).agents;
  const defined = line.at(-1) as LoadedAgent;
  const agent = within ? defined : await asVariant(defined, began, log);
  const opened = [...agent.tools].filter(([, { group }]) => group === undefined || request.groups.includes(group));
  const builtIns = new Map([...agent.builtIns].filter(([name]) => name !== 'ask_user' || request.conversation));
  const model = modelFor?.(agent, within !== undefined) ?? agent.model;
  return {
    agent: { ...agent, model, onToken: began.dryRun ? undefined : agent.onToken },
    line,
    request,
    tools: availableTools(new Map(opened), contextOf(request)),
    builtIns,
    log,
  };
}

async function generate(turn: Turn, abortSignal: AbortSignal): Promise<Generated> {
  const { agent, request, tools, builtIns } = turn;
  const context = contextOf(request);
  const chosen = await fromContext(agent.model, context);
  const named =
    typeof chosen === 'string' ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(chosen) : chosen;
  // Wrapping brings a model of an earlier AI SDK generation up to the current interface.
  const model = wrapLanguageModel({ model: named, middleware: [] });

  const offers = [...tools.values()].map(({ offer }) => (agent.statesConfidence ? withConfidence(offer) : offer));
  const options = {
    ...agent.settings,
    prompt: promptOf(await fromContext(agent.instructions, context), request),
    tools: [...offers, ...[...builtIns.values()].map(({ offer }) => offer)],
    abortSignal,
  };

  const traced = (given: LanguageModelV4CallOptions) =>
    traceModelCall(request.began, model, () => call(turn, model, given));
  const modelName = `${model.provider} ${model.modelId}`;
  if (options.temperature !== undefined || withoutTemperature.has(modelName)) return traced(options);
  try {
    return await traced({ ...options, temperature: DEFAULT_TEMPERATURE });
  } catch (error) {
    if (!refusesTemperature(error)) throw error;
    withoutTemperature.add(modelName);
    return traced(options);
  }
}

async function call(turn: Turn, model: LanguageModelV4, options: LanguageModelV4CallOptions): Promise<Generated> {
  const { agent, request, log } = turn;
  if (!agent.onToken) return model.doGenerate(options);

  // Not a count: after a crash, a call runs again and looks like a first.
  const about = {
    taskId: request.began.origin.workflowId,
    turn: request.turn,
    attempt: randomUUID(),
    context: contextOf(request),
  };
  let failed = false;
  const onFailure = (error: unknown) => {
    if (!failed) log.warn({ task: about.taskId, error: messageOf(error) }, 'onToken failed');
    failed = true;
  };
  return collect((await model.doStream(options)).stream, (text) => {
    if (options.abortSignal?.aborted) return;
    new Promise((resolve) => resolve(agent.onToken?.({ ...about, text }))).catch(onFailure);
  });
}
