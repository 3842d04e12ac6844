import { randomUUID } from 'node:crypto';
import {
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
  type Client,
} from '@temporalio/client';
import { millisecondsOf, NOT_A_DURATION, type Duration } from '../core/duration.js';
import type { Decision, EscalationAction } from '../core/questions.js';
import { clip } from '../core/text.js';
import { encode } from '../core/values.js';
import { DECISION_SIGNAL, DECISION_UPDATE } from '../protocol/names.js';
import { auditTrailOf, type AuditEvent } from './audit-trail.js';
import { currentStatus, statusesOf } from './current-status.js';
import { DecisionPending, DecisionRefused } from './errors.js';
import { eventsOf, type TaskEvent } from './events.js';
import { readRun } from './history.js';
import { describe, isNotFound } from './pages.js';
import { previewRollback, startRollback, type RollbackPlan, type WhichTask } from './rollback.js';
import type { StatusOptions, TaskStatus } from './status.js';
import { transcriptOf, type TranscriptItem } from './transcript.js';
import { nextRest, resultOf, type Result } from './waiting.js';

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
  constructor(
    private readonly client: Client,
    readonly id: string,
  ) {}

  /** Read from history, so it needs no worker. Of several tasks: one that needs a person, else the latest. */
  async status(options: StatusOptions = {}): Promise<TaskStatus<Output>> {
    return currentStatus(this.client, await readRun(this.client, this.id), options);
  }

  /** Every task of the workflow's current run, in the order in which they began. */
  async statuses(options: StatusOptions = {}): Promise<TaskStatus[]> {
    return statusesOf(this.client, await readRun(this.client, this.id), options);
  }

  /** Waits for the outcome, for as long as it takes. A rollback is an outcome, and is not thrown. */
  result(): Promise<Result<Output>> {
    return resultOf(this.client, this.id);
  }

  /** Yields messages, steps, questions, decisions, outcomes and replies: from the start or after `cursor`, to the end. */
  watch(options: StatusOptions & { cursor?: string; signal?: AbortSignal } = {}): AsyncGenerator<TaskEvent<Output>> {
    return eventsOf(this.client, this.id, { ...options, follow: true });
  }

  /** Every event so far, with those of runs that a reset abandoned and of late rollbacks. */
  auditTrail(options: StatusOptions = {}): AsyncGenerator<AuditEvent<Output>> {
    return auditTrailOf(this.client, this.id, options);
  }

  /** What the user and the agent have said so far, with the calls in between. Nothing is trimmed from it. */
  transcript(): Promise<TranscriptItem[]> {
    return transcriptOf(this.client, this.id);
  }

  /** Waits until the work has ended or a person is needed, or until `timeout`, and returns the status then. */
  async wait({ timeout, ...options }: StatusOptions & { timeout?: Duration } = {}): Promise<TaskStatus<Output>> {
    const milliseconds = millisecondsOf(timeout);
    if (timeout !== undefined && milliseconds === undefined)
      throw new RangeError(`Invalid timeout: ${NOT_A_DURATION}.`);
    const signal = milliseconds === undefined ? undefined : AbortSignal.timeout(Math.min(milliseconds, 2 ** 31 - 1));
    try {
      return await nextRest(this.client, this.id, options, signal);
    } catch (error) {
      if (!signal?.aborted) throw error;
      return this.status(options);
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
  async cancel({ by, reason }: { by?: string; reason?: string } = {}): Promise<void> {
    const { workflowService, options } = this.client;
    await workflowService
      .requestCancelWorkflowExecution({
        namespace: options.namespace,
        workflowExecution: { workflowId: this.id },
        identity: clip(by ?? options.identity, 200),
        reason: reason && clip(reason),
        requestId: randomUUID(),
      })
      .catch((error: unknown) => (isNotFound(error) ? describe(this.client, this.id) : Promise.reject(error as Error)));
  }

  /** What `rollback` would undo, and what it could not. */
  previewRollback(options: WhichTask & StatusOptions = {}): Promise<RollbackPlan> {
    return previewRollback(this.client, this.id, options);
  }

  /**
   * Undoes a task that has committed or was interrupted, as a durable task of its own, whose handle it returns. Any
   * number of callers share one rollback.
   */
  async rollback(options: WhichTask & { by: string; reason: string }): Promise<TaskHandle<never>> {
    return new TaskHandle(this.client, await startRollback(this.client, this.id, options));
  }

  private async decide(decision: Decision): Promise<void> {
    // It fails for a client that lacks the task's codec, before that has sent an output unencrypted.
    if (decision.output !== undefined) await describe(this.client, this.id);
    let objection = await this.offer(this.id, decision);
    if (objection === undefined) return;
    // A late rollback takes the answers to its own questions.
    const statuses = await this.statuses();
    const asker = statuses.find(({ questions }) => questions.some(({ id }) => id === decision.id)) ?? statuses.at(-1);
    if (asker && asker.workflowId !== this.id) objection = await this.offer(asker.workflowId, decision);
    if (objection === undefined) return;
    throw new DecisionRefused(
      `Task "${this.id}" did not use the decision. ${objection || `It has ended: ${asker?.state ?? 'refused'}.`}`,
    );
  }

  /** Returns why the decision was not used, which is empty if the workflow has ended. */
  private async offer(workflowId: string, decision: Decision): Promise<string | undefined> {
    try {
      await this.client.withDeadline(Date.now() + DECISION_TIMEOUT, () =>
        this.client.workflow.getHandle(workflowId).executeUpdate(DECISION_UPDATE, { args: [decision] }),
      );
      return undefined;
    } catch (error) {
      if (error instanceof WorkflowUpdateRPCTimeoutOrCancelledError) {
        // An update that timed out may or may not arrive. The signal makes that certain, and a decision is used only once.
        await this.client.workflow.getHandle(workflowId).signal(DECISION_SIGNAL, decision);
        const what = 'It is stored, and will be used when a worker is back, unless another answer came first.';
        throw new DecisionPending(`No worker of task "${this.id}" has confirmed the decision. ${what}`, {
          cause: error,
        });
      }
      if (error instanceof WorkflowUpdateFailedError) return error.cause?.message ?? error.message;
      if (error instanceof WorkflowNotFoundError) return '';
      throw error;
    }
  }
}
