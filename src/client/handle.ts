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
import type { Outcome } from '../core/outcome.js';
import type { Decision, EscalationAction } from '../core/questions.js';
import { stepLabel } from '../core/text.js';
import { encode } from '../core/values.js';
import { outcomeIn } from '../protocol/fold.js';
import { DECISION_SIGNAL, DECISION_UPDATE } from '../protocol/names.js';
import { DecisionRefused, TaskInterrupted, TaskRefused } from './errors.js';
import { notFound, pagesOf, RunHistory } from './history.js';
import { currentStatusOf, decodeOutcome, statusOf, type TaskStatus } from './status.js';

export interface Resolution {
  action: EscalationAction;
  by: string;
  reason: string;
  /** With `applied` or `done`: what `execute` would have returned. */
  output?: unknown;
}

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
  async result(): Promise<Outcome<Output>> {
    let closing: unknown;
    try {
      closing = await this.workflow.result();
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) throw notFound(this.client, this.id, error);
      if (!(error instanceof WorkflowFailedError)) throw error;
      closing = error.cause instanceof ApplicationFailure ? error.cause.details?.[0] : undefined;
    }
    const outcome = outcomeIn(closing);
    return outcome ? decodeOutcome(outcome) : outcomeOrThrow(await this.status());
  }

  /** Yields the status now, and again as it changes, until the workflow ends. */
  async *watch({ signal }: { signal?: AbortSignal } = {}): AsyncGenerator<TaskStatus<Output>> {
    const cancellable = <T>(call: () => Promise<T>) => (signal ? this.client.withAbortSignal(signal, call) : call());
    for (;;) {
      // Following starts from the first event, and the states on the way to the present are not to be shown.
      const present = await cancellable(() => this.workflow.describe()).catch((error: unknown) => {
        throw error instanceof WorkflowNotFoundError ? notFound(this.client, this.id, error) : error;
      });
      const history = new RunHistory(this.client, this.id);
      const pages = pagesOf(this.client, this.id, { runId: present.runId, follow: true });
      let shown: string | undefined;
      for (let page; !(page = await cancellable(() => pages.next())).done;) {
        await history.read(page.value);
        if (history.lastEventId < present.historyLength || history.version === shown) continue;
        shown = history.version;
        yield currentStatusOf(history);
      }
      if (!history.continued) return;
    }
  }

  /** Waits until the workflow has ended or a person is needed, or until `timeout`, and returns the status then. */
  async wait({ timeout }: { timeout?: Duration } = {}): Promise<TaskStatus<Output>> {
    const milliseconds = millisecondsOf(timeout);
    if (timeout !== undefined && milliseconds === undefined)
      throw new RangeError(`Invalid timeout: ${NOT_A_DURATION}.`);
    const signal = milliseconds === undefined ? undefined : AbortSignal.timeout(Math.min(milliseconds, 2 ** 31 - 1));
    let latest: TaskStatus<Output> | undefined;
    try {
      for await (latest of this.watch({ signal })) if (latest.questions.length > 0 || latest.error) break;
    } catch (error) {
      if (!signal?.aborted) throw error;
    }
    return latest ?? this.status();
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
