import {
  ApplicationFailure,
  WorkflowFailedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
  type Client,
  type WorkflowHandle,
} from '@temporalio/client';
import { millisecondsOf, NOT_A_DURATION, type Duration } from '../core/duration.js';
import { decodeOutcome, type Outcome } from '../core/outcome.js';
import type { Decision, EscalationAction } from '../core/questions.js';
import { stepLabel } from '../core/text.js';
import { encode } from '../core/values.js';
import { outcomeIn } from '../protocol/fold.js';
import { DECISION_SIGNAL, DECISION_UPDATE } from '../protocol/names.js';
import { DecisionRefused, TaskInterrupted, TaskRefused } from './errors.js';
import { eventsOf, transcriptOf, type TaskEvent, type TranscriptItem } from './events.js';
import { describe, notFound, pagesOf, RunHistory } from './history.js';
import { currentStatusOf, statusOf, type TaskStatus } from './status.js';

export interface Resolution {
  action: EscalationAction;
  by: string;
  reason: string;
  /** With `applied` or `done`: what `execute` would have returned. */
  output?: unknown;
}

/** An outcome, with the transcript if the model handed the task over to a person. */
export type Result<Output> = Outcome<Output> & { transcript?: TranscriptItem[] };

const DECISION_TIMEOUT = 15_000;

/** One task, or a workflow of your own that runs several. */
export class TaskHandle<Output = unknown> {
  private readonly workflow: WorkflowHandle;

  constructor(
    private readonly client: Client,
    readonly id: string,
  ) {
    this.workflow = client.workflow.getHandle(id);
  }

  /** Read from history, so it needs no worker. Of several tasks: one that needs a person, else the latest. */
  async status(): Promise<TaskStatus<Output>> {
    return currentStatusOf(await this.readHistory());
  }

  /** Every task of the workflow's current run, in the order in which they began. */
  async statuses(): Promise<TaskStatus[]> {
    const history = await this.readHistory();
    return history.ledgers.all.map((ledger) => statusOf(history, ledger));
  }

  /** Waits for the outcome, for as long as it takes. A rollback is an outcome, and is not thrown. */
  async result(): Promise<Result<Output>> {
    let closing: unknown;
    try {
      closing = await this.workflow.result();
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) throw notFound(this.client, this.id, error);
      if (!(error instanceof WorkflowFailedError)) throw error;
      closing = error.cause instanceof ApplicationFailure ? error.cause.details?.[0] : undefined;
    }
    const outcome = outcomeIn(closing);
    const result = outcome ? decodeOutcome<Output>(outcome) : outcomeOrThrow(await this.status());
    const handedOver = result.status !== 'committed' && result.reason.kind === 'handover';
    return handedOver ? { ...result, transcript: await this.transcript() } : result;
  }

  /** Yields messages, steps, questions, decisions, outcomes and replies: from the start or after `cursor`, to the end. */
  watch(options: { cursor?: string; signal?: AbortSignal } = {}): AsyncGenerator<TaskEvent<Output>> {
    return eventsOf(this.client, this.id, { ...options, follow: true });
  }

  /** What the user and the agent have said so far, with the calls in between. Nothing is trimmed from it. */
  transcript(): Promise<TranscriptItem[]> {
    return transcriptOf(this.client, this.id);
  }

  /** Waits until the work has ended or a person is needed, or until `timeout`, and returns the status then. */
  async wait({ timeout }: { timeout?: Duration } = {}): Promise<TaskStatus<Output>> {
    const milliseconds = millisecondsOf(timeout);
    if (timeout !== undefined && milliseconds === undefined)
      throw new RangeError(`Invalid timeout: ${NOT_A_DURATION}.`);
    const signal = milliseconds === undefined ? undefined : AbortSignal.timeout(Math.min(milliseconds, 2 ** 31 - 1));
    try {
      return await this.nextRest(signal);
    } catch (error) {
      if (!signal?.aborted) throw error;
      return this.status();
    }
  }

  /** The user's answer to a request for confirmation. It cannot answer anything that was put to an operator. */
  confirm(questionId: string, { confirmed }: { confirmed: boolean }): Promise<void> {
    return this.decide({ id: questionId, action: confirmed === true ? 'confirm' : 'decline', by: 'the user' });
  }

  approve(questionId: string, { by, reason }: { by: string; reason?: string }): Promise<void> {
    return this.decide({ id: questionId, action: 'approve', by, reason });
  }

  deny(questionId: string, { by, reason }: { by: string; reason: string }): Promise<void> {
    return this.decide({ id: questionId, action: 'deny', by, reason });
  }

  /** Answers an escalation. It resolves once the decision is recorded, and throws `DecisionRefused` if it is not used. */
  async resolve(questionId: string, resolution: Resolution): Promise<void> {
    await this.decide({ ...resolution, id: questionId, output: encode(resolution.output) });
  }

  /** Asks for a rollback. The task may commit first, so read the result. It does nothing to a task that has ended. */
  async cancel(): Promise<void> {
    try {
      await this.workflow.cancel();
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      await this.readHistory();
    }
  }

  private async nextRest(signal?: AbortSignal): Promise<TaskStatus<Output>> {
    for (;;) {
      const { runId, historyLength } = await describe(this.client, this.id);
      const history = new RunHistory(this.client, this.id);
      for await (const events of pagesOf(this.client, this.id, { runId, follow: true, signal })) {
        await history.read(events);
        // Following starts from the first event, and a wait that is already over does not count.
        if (history.lastEventId >= historyLength && isAtRest(history)) return currentStatusOf(history);
      }
    }
  }

  private async decide(decision: Decision): Promise<void> {
    try {
      await this.client.withDeadline(Date.now() + DECISION_TIMEOUT, () =>
        this.workflow.executeUpdate(DECISION_UPDATE, { args: [decision] }),
      );
    } catch (error) {
      if (error instanceof WorkflowUpdateRPCTimeoutOrCancelledError) {
        const advice = `Check its status before you repeat it, or send the ${DECISION_SIGNAL} signal, which needs no worker.`;
        throw new Error(`No worker of task "${this.id}" answered the decision in time. ${advice}`, { cause: error });
      }
      const refused = (why?: string) => new DecisionRefused(`Task "${this.id}" did not use the decision. ${why}`);
      if (error instanceof WorkflowUpdateFailedError) throw refused(error.cause?.message);
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      throw refused(`It has ended: ${(await this.status()).state}.`);
    }
  }

  private async readHistory(): Promise<RunHistory> {
    const history = new RunHistory(this.client, this.id);
    for await (const events of pagesOf(this.client, this.id)) await history.read(events);
    return history;
  }
}

function isAtRest({ closed, workflowError, ledgers, start }: RunHistory): boolean {
  const { all } = ledgers;
  if (closed || workflowError || all.some(({ open, listening }) => open.size > 0 || listening)) return true;
  const started = all.length > 0 || start.carried?.desk.inbox.length === 0;
  return start.conversation !== undefined && started && all.every(({ outcome }) => outcome);
}

function outcomeOrThrow<Output>(status: TaskStatus<Output>): Outcome<Output> {
  const { id, outcome, state, error, steps } = status;
  if (outcome) return outcome;
  if (state === 'refused') throw new TaskRefused(`Task "${id}" was refused. ${error} Start it again under a new id.`);
  const standing = steps.filter((step) => ['applied', 'unknown', 'undoing', 'left'].includes(step.state));
  const list = standing.slice(0, 10).map(stepLabel).join('; ') + (standing.length > 10 ? '; and more' : '');
  throw new TaskInterrupted(
    `Task "${id}" was interrupted. ${error} In place, or maybe so: ${list || 'nothing'}.`,
    status,
  );
}
