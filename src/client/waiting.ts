import { ApplicationFailure, WorkflowFailedError, WorkflowNotFoundError, type Client } from '@temporalio/client';
import { mayStand } from '../core/display.js';
import { decodeOutcome, type Outcome } from '../core/outcome.js';
import { stepLabel } from '../core/text.js';
import type { Closing } from '../protocol/envelope.js';
import { outcomeIn } from '../protocol/fold.js';
import { DRY_RUN_PREFIX } from '../protocol/names.js';
import { currentStatus } from './current-status.js';
import { ConversationEnded, TaskInterrupted, TaskNotFound, TaskRefused } from './errors.js';
import { readRun, RunHistory } from './history.js';
import { longPoll } from './long-poll.js';
import { describe, notFound, pagesOf } from './pages.js';
import { rollbacksOf } from './records.js';
import { rollbackCommand, type StatusOptions, type TaskStatus } from './status.js';
import { transcriptOf, type TranscriptItem } from './transcript.js';

/** An outcome, with the transcript if the model handed the task over to a person. */
export type Result<Output> = Outcome<Output> & { transcript?: TranscriptItem[] };

/** Whoever has just started a task hears of its end before anyone can have rolled it back. */
export async function resultOf<Output>(
  client: Client,
  id: string,
  { justStarted = false } = {},
): Promise<Result<Output>> {
  if (id.startsWith(DRY_RUN_PREFIX)) throw new TaskNotFound(`"${id}" is a dry run, which has no outcome.`);
  const closing = await closingOf(client, id);
  const reported = outcomeIn(closing);
  const holds =
    reported &&
    (justStarted ||
      reported.status === 'rolled_back' ||
      (await rollbacksOf(client, (closing as Closing).origin)).length === 0);
  const result = holds ? decodeOutcome<Output>(reported) : await finalOutcome<Output>(client, id);
  const handedOver = result.status !== 'committed' && result.reason.kind === 'handover';
  return handedOver ? { ...result, transcript: await transcriptOf(client, id) } : result;
}

/** Waits for a workflow's end, and gives its result or the details of its failure. */
export async function closingOf(client: Client, id: string): Promise<unknown> {
  try {
    return (await longPoll(client, () => client.workflow.getHandle(id).result())) as unknown;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) throw notFound(client, id, error);
    if (!(error instanceof WorkflowFailedError)) throw error;
    return error.cause instanceof ApplicationFailure ? error.cause.details?.[0] : undefined;
  }
}

/** Follows a task through resets and late rollbacks. */
async function finalOutcome<Output>(client: Client, id: string): Promise<Outcome<Output>> {
  for (;;) {
    const history = await readRun(client, id);
    const status = await currentStatus<Output>(client, history);
    const { outcome, state, error } = status;
    if (!history.closed) await closingOf(client, id);
    else if (outcome) return outcome;
    else if (state === 'refused')
      throw new TaskRefused(`Task "${id}" was refused. ${error} Start it again under a new id.`);
    else if (state === 'idle')
      throw new ConversationEnded(
        `Conversation "${id}" has ended (it ${history.closed}) between requests, so it has no outcome. Its transcript has the replies.`,
      );
    else if (state !== 'interrupted' && status.workflowId !== id) await closingOf(client, status.workflowId);
    else throw interruption(status);
  }
}

function interruption(status: TaskStatus): TaskInterrupted {
  const { id, error, steps } = status;
  const standing = steps.filter(mayStand);
  const list = standing.slice(0, 10).map(stepLabel).join('; ') + (standing.length > 10 ? '; and more' : '');
  const next = list && ` To undo that, run \`${rollbackCommand(status)}\`.`;
  return new TaskInterrupted(
    `Task "${id}" was interrupted. ${error} In place, or maybe so: ${list || 'nothing'}.${next}`,
    status,
  );
}

/** Waits until the work has ended or a person is needed. */
export async function nextRest<Output>(
  client: Client,
  id: string,
  options: StatusOptions,
  signal?: AbortSignal,
): Promise<TaskStatus<Output>> {
  for (;;) {
    const { runId, historyLength } = await describe(client, id);
    const history = new RunHistory(client, id);
    for await (const events of pagesOf(client, id, { runId, follow: true, signal })) {
      await history.read(events);
      // Following starts from the first event, and a wait that is already over does not count.
      if (history.lastEventId < historyLength) continue;
      const waitsOnRollback = history.isMisled && (await currentStatus(client, history)).workflowId !== id;
      if (!isAtRest(history) && !waitsOnRollback) continue;
      if (history.closed === 'was terminated' && (await describe(client, id)).runId !== runId) break;

      const status = await currentStatus<Output>(client, history, options);
      if (status.workflowId === id || status.error || !['running', 'rolling_back'].includes(status.state))
        return status;
      await nextRest(client, status.workflowId, options, signal);
      break;
    }
  }
}

function isAtRest({ closed, workflowError, ledgers, start, isMisled, rollbackWanted }: RunHistory): boolean {
  const { all } = ledgers;
  if (closed || workflowError) return true;
  const isAnswered =
    rollbackWanted && all.some(({ open }) => [...open.values()].some(({ actions }) => actions.includes('rollback')));
  if (isMisled || isAnswered) return false;
  if (all.some(({ open, listening }) => open.size > 0 || listening)) return true;
  const started = all.length > 0 || start.carried?.desk.inbox.length === 0;
  return start.conversation !== undefined && started && all.every(({ outcome }) => outcome);
}
