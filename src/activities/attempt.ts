import { createHash } from 'node:crypto';
import { operationOf } from '../core/attempt-request.js';
import { NOT_SENT } from '../core/dry-run.js';
import type { Answer } from '../core/entries.js';
import { compensationKey, derivedKey } from '../core/keys.js';
import { LIMITS } from '../core/limits.js';
import { TOOL_MISSING } from '../core/missing-tool.js';
import type { AttemptRequest } from '../core/ports.js';
import { asJsonText } from '../core/readable.js';
import { Redactor } from '../core/redactor.js';
import {
  decode,
  encodeResult,
  isLost,
  isRecord,
  lost,
  PREVIEW_MISSING,
  type Encoded,
  type Large,
} from '../core/values.js';
import { answerForThrown, Rejected, Unavailable } from './errors.js';
import type { LoadedTool } from './load-tool.js';
import type { Host } from './host.js';
import { notesOn } from './result-notes.js';
import { withTimeLimit } from './time-limit.js';
import type { Call, Finding } from './tool.js';
import { traceAttempt } from './tracing.js';

interface AttemptSetting {
  /** The attempt's time limit, counted from when the server handed it out. */
  limitAt: number;
  signal?: AbortSignal;
  /** The time now, where it is not the machine's. */
  now?: number;
}

/** Runs one attempt of a tool or a compensation, or one look-up, and logs it. Never throws. */
export async function attempt(host: Host, request: AttemptRequest, setting: AttemptSetting): Promise<Answer> {
  const tool = host.registry.toolFor(request);
  const isRead = tool?.policy.effect === 'read' || request.capture === true;
  const key = request.undo
    ? compensationKey(request.key)
    : request.capture
      ? derivedKey(request.key, 'capture')
      : request.key;
  const started = performance.now();
  const answer = await traceAttempt(request, key, () =>
    send(host, tool, key, request, setting).catch((thrown: unknown) => answerForThrown(thrown, setting.limitAt)),
  );
  const durationMs = Math.round(performance.now() - started);
  if (!request.dryRun) host.meters?.onAttempt(request, answer, isRead, durationMs);

  const redactor = new Redactor(tool?.redact ?? []);
  redactor.learn(request.context);
  if (request.undo) redactor.learn(request.undo.output);
  redactor.learn(request.before?.state);
  const args = redactor.value(request.input);
  // Errors often quote their request, and they go on to history, the model and operators.
  if ('problem' in answer) answer.problem = redactor.problem(answer.problem);
  const line = { task: request.taskId, step: request.step, tool: request.tool, key, attempt: request.attempt, args };
  const what = `${request.dryRun && !isRead ? 'preview of ' : ''}${operationOf(request)}${request.lookUp ? ' look-up' : ''}`;
  if ('problem' in answer) {
    const settlingTime = (request.undo ? tool?.policy.compensation : tool?.policy.forward)?.settlingTime ?? 0;
    const inDoubt = answer.kind === 'unknown' && !request.lookUp && !isRead;
    const settlesAt = inDoubt ? new Date(setting.limitAt + settlingTime) : undefined;
    host.log.warn({ ...line, error: answer.problem, settlesAt, durationMs }, `${what} ${answer.kind}`);
  } else {
    const result = answer.kind === 'returned' ? redactor.value(answer.output) : undefined;
    const warning =
      answer.kind === 'returned' && answer.notes?.warning ? redactor.value(answer.notes.warning) : undefined;
    host.log.info({ ...line, result, warning, durationMs }, `${what} ${answer.kind}`);
  }
  if (tool?.policy.effect === 'read') answer.secrets = redactor.found;
  return answer;
}

async function send(
  host: Host,
  tool: LoadedTool | undefined,
  key: string,
  request: AttemptRequest,
  { limitAt, signal: outer, now = Date.now() }: AttemptSetting,
): Promise<Answer> {
  const { taskId, undo, lookUp, capture, inDoubtSince, notAfter = Infinity } = request;
  const isPreview = request.dryRun && !capture && tool?.policy.effect !== 'read';
  if (isPreview && undo) return { kind: 'returned' };
  const forModel = request.agent !== undefined && !tool?.forCode && request.maxResultBytes === undefined;
  if (isPreview && !tool?.preview) {
    const output = forModel ? NOT_SENT : lost(PREVIEW_MISSING + request.tool);
    return { kind: 'returned', output, notes: tool?.showModel && { summary: NOT_SENT } };
  }

  const operation = undo ? tool?.compensation : tool?.forward;
  const run = isPreview ? tool?.preview : capture ? tool?.capture : lookUp ? operation?.reconcile : operation?.execute;
  if (!tool || !run) {
    const missing = !tool ? 'such tool' : `\`${capture ? 'capture' : operation ? 'reconcile' : 'compensate'}\` for it`;
    throw new Unavailable(`Not sent: the worker has no ${missing}. Deploy one that has.`, { code: TOOL_MISSING });
  }
  // As `undefined`, it could pass for "there was nothing", and have a compensation delete the record.
  if (tool.capture && !capture && !request.before) {
    throw new Rejected(
      'Not sent: the tool has gained `capture` since this task first called it, so `before` is missing.',
    );
  }

  const input = decode(request.input);
  const captured = request.before && { before: decode(request.before.state) };
  const subject = undo ? { input, output: decode(undo.output), ...captured } : input;
  const context = decode(request.context) as Call['context'];
  const call = {
    ...{ key, context, taskId, step: request.step, attempt: request.attempt },
    ...(undo ? { forwardKey: request.key, overwrite: undo.overwrite ?? false } : captured),
    ...(inDoubtSince !== undefined && { sentAt: new Date(inDoubtSince) }),
  };

  if (now > notAfter) throw new Unavailable('Not sent: the target may have forgotten the key by now.');
  if (now >= limitAt) {
    throw new Unavailable("Not sent: its time limit had passed. If this goes on, check the worker's clock.");
  }
  const returned = await withTimeLimit(Math.min(limitAt - now, request.timeout), outer, (signal) =>
    run(subject, { ...call, signal }),
  );

  if (capture) {
    const { value, offloaded } = store(host, returned);
    if (!isLost(value)) return { kind: 'captured', state: value, offloaded };
    throw new Rejected(
      `Not sent, since it could not be undone: what it would overwrite cannot be stored (${value.$lost}).`,
    );
  }
  const landed = async (output: unknown): Promise<Answer> => {
    // Nothing reads what a compensation returns.
    if (undo) return { kind: 'returned' };
    const { value: stored, offloaded } = store(host, output, request.maxResultBytes);
    return {
      kind: 'returned',
      output: stored,
      offloaded,
      notes: await notesOn(tool, { input, output, stored, forModel }),
    };
  };
  if (!lookUp) return landed(returned);
  const finding = returned as Finding<unknown> | undefined;
  if (finding?.status === 'found') return landed(finding.output);
  if (finding?.status === 'not_found') return { kind: 'absent', final: finding.final === true || undefined };
  if (finding?.status === 'pending') throw new Unavailable('The target cannot tell yet.');
  throw new Error("`reconcile` must return an object whose status is 'found', 'not_found' or 'pending'.");
}

/** Never throws. A value that is too large for history is kept whole if external storage will take it. */
function store({ offloads }: Host, given: unknown, maxBytes?: number): { value: Encoded; offloaded?: number } {
  if (offloads && maxBytes === undefined) {
    const value = encodeResult(given, LIMITS.offloadedBytes);
    const json = JSON.stringify(value) ?? '';
    const bytes = Buffer.byteLength(json);
    if (bytes <= LIMITS.valueBytes) return { value };
    const text = isRecord(value) && '$value' in value ? { text: asJsonText(decode(value)) } : {};
    const large: Large = { $large: json, hash: createHash('sha256').update(json).digest('hex'), ...text };
    if (!isLost(value) && offloads(large)) return { value: large, offloaded: bytes };
  }
  return { value: encodeResult(given, maxBytes) };
}
