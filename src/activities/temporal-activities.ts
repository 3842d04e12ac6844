import { activityInfo, cancellationSignal, getClient, heartbeat } from '@temporalio/activity';
import type { Answered } from '../core/entries.js';
import type { AttemptRequest } from '../core/ports.js';
import { FORMAT, type Activities, type Envelope, type RequestOf, type ResultOf } from '../protocol/envelope.js';
import { ACTIVITY, DRY_RUN_PREFIX, HEARTBEAT_TIMEOUT } from '../protocol/names.js';
import { attempt } from './attempt.js';
import { begin } from './begin.js';
import { logMilestones } from './milestones.js';
import { onOutcome } from './outcome-hook.js';
import type { Host } from './host.js';
import { prepareForSaga } from './prepare.js';
import { quickReadOf } from './quick-read.js';
import { think } from './think.js';
import { TranscriptShelf } from './transcript-shelf.js';
import { verify } from './verify.js';

type Handlers = { [Name in keyof Activities]: (request: RequestOf<Name> & Envelope) => Promise<ResultOf<Name>> };

/** The worker's side of the ports, as Temporal activities by name. `fromWorker` are those that need its settings. */
export function temporalActivities(
  host: Host,
  fromWorker: Pick<Handlers, 'notify' | 'load' | 'checkReset' | 'lock' | 'unlock' | 'checkHolder'>,
): Record<string, (request: never) => Promise<Envelope>> {
  const shelf = new TranscriptShelf();

  async function answer(request: AttemptRequest, limitAt: number): Promise<{ entries: [Answered] }> {
    const setting = { limitAt, signal: cancellationSignal() };
    return { entries: [{ type: 'answered', step: request.step, answer: await attempt(host, request, setting) }] };
  }

  const handlers: Handlers = {
    hasAgent: ({ name }) => Promise.resolve({ has: host.registry.agents.has(name) }),
    begin: (request) => begin(host, request, { ...execution(), ordinal: request.task }),
    prepare: async (request) => ({ entries: [await prepareForSaga(host, request)] }),
    async think(request) {
      if ('omitted' in request) return { omitted: true };
      const transcript = shelf.extend(request.ticket, request.transcript);
      if (!transcript) return { omitted: true };
      const thought = await think(host, { ...request, transcript: transcript.messages }, cancellationSignal());
      if ('failure' in thought) return thought;
      const read = quickReadOf(request, thought);
      const answered = read ? (await answer(read, Date.now() + read.timeout)).entries : [];
      const ticket = thought.entries.length > 0 ? shelf.keep(transcript) : undefined;
      return { ...thought, entries: [...thought.entries, ...answered], ticket };
    },
    read(request) {
      const read = () => answer(request, Date.now() + request.timeout);
      return request.route ? whileHeartbeating(read) : read();
    },
    verify: (request) => verify(host.registry, request),
    async write(request) {
      if (request.runId !== execution().runId)
        throw new Error('Not sent: it may have been, before the workflow was reset.');
      return whileHeartbeating(async () => answer(request, await timeLimitOf(request)));
    },
    preview: (request) => whileHeartbeating(() => answer({ ...request, dryRun: true }, Date.now() + request.timeout)),
    lock: (request) => whileHeartbeating(() => fromWorker.lock(request)),
    unlock: (request) => whileHeartbeating(() => fromWorker.unlock(request)),
    checkHolder: (request) => whileHeartbeating(() => fromWorker.checkHolder(request)),
    notify: fromWorker.notify,
    load: (request) => whileHeartbeating(() => fromWorker.load(request)),
    checkReset: (request) => whileHeartbeating(() => fromWorker.checkReset(request)),
    onOutcome: (request) => onOutcome(host, request),
    record: () => Promise.resolve({}),
  };

  return Object.fromEntries(
    Object.entries(handlers).map(([name, handler]) => [
      ACTIVITY[name as keyof Activities],
      async (request: Envelope): Promise<Envelope> => {
        const { workflowId } = execution();
        if (!workflowId.startsWith(DRY_RUN_PREFIX)) logMilestones(host.log, workflowId, request.entries ?? []);
        return { backstitch: FORMAT, task: request.task, used: request.used, ...(await handler(request as never)) };
      },
    ]),
  );
}

export function execution() {
  const { namespace, workflowExecution } = activityInfo();
  if (!workflowExecution) throw new Error("Backstitch's activities run only as part of a task.");
  return { namespace, workflowId: workflowExecution.workflowId, runId: workflowExecution.runId };
}

/**
 * An attempt's time runs from when the server handed it out. One that is late may have waited in the queue, which is
 * harmless, or in a frozen worker while the task settled it and moved on. Only the server knows which.
 */
async function timeLimitOf({ timeout }: AttemptRequest): Promise<number> {
  const { currentAttemptScheduledTimestampMs: scheduledAt, activityId } = activityInfo();
  if (Date.now() - scheduledAt < Math.min(timeout / 10, HEARTBEAT_TIMEOUT / 2)) return scheduledAt + timeout;
  try {
    const { workflowId, runId } = execution();
    const { status, raw } = await getClient().workflow.getHandle(workflowId, runId).describe();
    const startedAt = raw.pendingActivities?.find((pending) => pending.activityId === activityId)?.lastStartedTime;
    if (status.name !== 'RUNNING' || !startedAt) return 0;
    return Number(startedAt.seconds) * 1000 + Math.floor((startedAt.nanos ?? 0) / 1e6) + timeout;
  } catch {
    return scheduledAt + timeout;
  }
}

async function whileHeartbeating<T>(action: () => Promise<T>): Promise<T> {
  const timer = setInterval(heartbeat, HEARTBEAT_TIMEOUT / 8);
  try {
    return await action();
  } finally {
    clearInterval(timer);
  }
}
