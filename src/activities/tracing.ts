import {
  context,
  isSpanContextValid,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Span,
  type SpanOptions,
} from '@opentelemetry/api';
import type { Answer, Began, Trace } from '../core/entries.js';
import type { AttemptRequest } from '../core/ports.js';
import { isRecord } from '../core/values.js';
import type { Observation } from '../protocol/envelope.js';

// Spans carry no arguments, results or prompts. Without an OpenTelemetry SDK in the process, none of this does anything.
const tracer = () => trace.getTracer('backstitch');

const isTrace = (given: unknown): given is Trace => isRecord(given) && isSpanContextValid(given as unknown as Trace);

const under = (parent: Trace | undefined) =>
  parent ? trace.setSpanContext(ROOT_CONTEXT, { ...parent, isRemote: true }) : context.active();

const aboutTask = (name: string, agent: boolean, taskId: string) => ({
  'backstitch.task.id': taskId,
  ...(agent ? { 'gen_ai.agent.name': name, 'gen_ai.conversation.id': taskId } : { 'gen_ai.workflow.name': name }),
});

/** A task can outlive any process, so the span that its others hang under is a short one, recorded in its ledger. */
export function traceBeginning({ name, agent, origin }: Began, caller: unknown): Trace | undefined {
  const attributes = aboutTask(name, agent, origin.workflowId);
  const span = tracer().startSpan(`begin ${name}`, { attributes }, under(isTrace(caller) ? caller : undefined));
  span.end();
  const { traceId, spanId, traceFlags } = span.spanContext();
  return isSpanContextValid(span.spanContext()) ? { traceId, spanId, traceFlags } : undefined;
}

/** The span of the whole task, made at its end. */
export function traceEnding(ended: Extract<Observation, { type: 'ended' }>): void {
  const { name, agent, taskId, status, reason, beganAt } = ended;
  const operation = agent ? 'invoke_agent' : 'invoke_workflow';
  const attributes = {
    ...aboutTask(name, agent, taskId),
    'gen_ai.operation.name': operation,
    'backstitch.outcome': status,
  };
  const span = tracer().startSpan(
    `${operation} ${name}`,
    { attributes, startTime: new Date(beganAt) },
    under(ended.trace),
  );
  if (status !== 'committed') fail(span, reason ?? status);
  span.end();
}

export function traceAttempt(request: AttemptRequest, key: string, action: () => Promise<Answer>): Promise<Answer> {
  const { tool, undo, lookUp, step, attempt, taskId } = request;
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': tool,
    'gen_ai.tool.type': 'function',
    'gen_ai.tool.call.id': key,
    'backstitch.task.id': taskId,
    'backstitch.step': step,
    'backstitch.attempt': attempt,
    'backstitch.compensation': undo !== undefined,
    'backstitch.look_up': lookUp ?? false,
  };
  const name = `execute_tool ${tool}${undo ? ' (undo)' : ''}${lookUp ? ' (look-up)' : request.capture ? ' (capture)' : ''}`;
  return inSpan(name, { attributes }, request.trace, async (span) => {
    const answer = await action();
    if ('problem' in answer) fail(span, answer.kind === 'unknown' ? 'unknown' : answer.problem.kind);
    return answer;
  });
}

interface Counted {
  finishReason: { unified: string };
  usage: { inputTokens: { total?: number }; outputTokens: { total?: number } };
}

export function traceModelCall<Result extends Counted>(
  { name, origin, trace: parent }: Began,
  model: { provider: string; modelId: string },
  action: () => PromiseLike<Result>,
): Promise<Result> {
  const attributes = {
    ...aboutTask(name, true, origin.workflowId),
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': model.provider.split('.')[0],
    'gen_ai.request.model': model.modelId,
  };
  return inSpan(`chat ${model.modelId}`, { attributes, kind: SpanKind.CLIENT }, parent, async (span) => {
    try {
      const result = await action();
      span.setAttributes({
        'gen_ai.response.finish_reasons': [result.finishReason.unified],
        'gen_ai.usage.input_tokens': result.usage.inputTokens.total,
        'gen_ai.usage.output_tokens': result.usage.outputTokens.total,
      });
      return result;
    } catch (error) {
      // Not its message, which may quote the key.
      fail(span, `${(Object(error) as { statusCode?: number }).statusCode ?? '_OTHER'}`);
      throw error;
    }
  });
}

function inSpan<T>(name: string, options: SpanOptions, parent: Trace | undefined, action: (span: Span) => Promise<T>) {
  return tracer().startActiveSpan(name, options, under(parent), (span) => action(span).finally(() => span.end()));
}

function fail(span: Span, type: string): void {
  span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR });
}
