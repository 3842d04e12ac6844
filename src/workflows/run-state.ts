import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineSignal,
  defineUpdate,
  log,
  scheduleActivity,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { Budget } from '../core/budget.js';
import type { Origin } from '../core/keys.js';
import { releaseLocks } from '../core/locks.js';
import type { LockAnswer } from '../core/ports.js';
import { objectionTo, type Decision } from '../core/questions.js';
import type { Task } from '../core/task.js';
import { isRecord } from '../core/values.js';
import { OF_NO_TASK, type ResetVerdict } from '../protocol/envelope.js';
import { LOCK_SIGNAL, type LockReply } from '../protocol/locks.js';
import { ACTIVITY, DECISION_SIGNAL, DECISION_UPDATE, FAILURE } from '../protocol/names.js';
import { RECORD_OPTIONS, UNREPORTED_USAGE } from './activity-options.js';
import { ResetGuard } from './reset-guard.js';
import { Signposts, type Effort } from './signposts.js';
import type { TemporalPorts } from './temporal-ports.js';
import { Throttle } from './throttle.js';
import { WorkflowLocal } from './workflow-local.js';

/** What the tasks of one workflow run share. */
export class RunState {
  readonly budget = new Budget(UNREPORTED_USAGE);
  readonly throttle = new Throttle(() => scheduleActivity(ACTIVITY.record, [OF_NO_TASK], RECORD_OPTIONS));
  readonly shield = new CancellationScope({ cancellable: false });
  readonly tasks = new Set<Task>();
  readonly signposts = new Signposts(
    this.throttle,
    (work) => this.whilePublishing(work),
    () => this.resetGuard.barrier(this.resetGuard.epoch),
  );
  readonly resetGuard = new ResetGuard((verdict) => this.onResetVerdict(verdict));
  /** By ticket, or for a deadlock by task and resource. One can come before its request has returned. */
  readonly lockAnswers = new Map<string, LockAnswer>();
  ordinals = 0;
  /** The workflow's result is one task's outcome. */
  isOneTask = false;
  /** Sagas inside the user's workflow, from the call of `run` until their last entry is recorded. */
  sagasRunning = 0;
  /** The user's workflow has returned or thrown. */
  closing = false;
  private readonly publishing = new Set<Promise<unknown>>();

  constructor() {
    const description =
      'Answers an escalation or an approval. The User Metadata tab has the data to paste: {"id": "…", "action": "…", "by": "…", "reason": "…"}';
    setHandler(defineSignal<[unknown]>(DECISION_SIGNAL), (decision) => this.onSignal(decision), { description });
    setHandler(defineUpdate<void, [unknown]>(DECISION_UPDATE), (decision) => this.onUpdate(decision), {
      validator: (decision) => this.refuseIfUnusable(decision),
      description,
    });
    setHandler(defineSignal<[LockReply | undefined]>(LOCK_SIGNAL.reply), (reply) => {
      if (isRecord(reply))
        this.lockAnswers.set('ticket' in reply ? reply.ticket : `${reply.ref} ${reply.resource}`, reply.answer);
    });
    this.resetGuard.look();
  }

  /** Lets people see and answer a task while `work` runs it. */
  async hosting<T>(task: Task, ports: TemporalPorts, work: () => T | Promise<T>, effort?: Effort): Promise<T> {
    this.tasks.add(task);
    this.signposts.add(task.ledger);
    ports.onRecord = (entry) => this.signposts.onEntry(task.ledger, entry);
    const result = await work();
    await releaseLocks(task);
    await this.published();
    await this.signposts.onEnd(task.ledger, effort);
    this.tasks.delete(task);
    return result;
  }

  whilePublishing(flush: Promise<unknown>): void {
    const done: Promise<unknown> = flush.then(() => this.publishing.delete(done));
    this.publishing.add(done);
  }

  get isPublishing(): boolean {
    return this.publishing.size > 0;
  }

  /** The workflow must not end before this, or it could lose entries. */
  async published(): Promise<void> {
    while (this.isPublishing) await Promise.all(this.publishing);
  }

  stopIfClosing(task: Task): void {
    if (this.closing) task.stop({ kind: 'error', message: 'The workflow ended while the task was running.' });
  }

  private onResetVerdict({ takeOver, lead }: ResetVerdict): void {
    for (const { ledger } of this.tasks) ledger.version += lead;
    if (takeOver) {
      this.tasks.clear();
      this.publishing.clear();
    }
    this.signposts.afterReset(!takeOver);
    if (takeOver) onUnsafeReset.value?.(takeOver);
  }

  private onSignal(decision: unknown): void {
    const objection = this.objectionTo(decision);
    if (objection) log.warn(`Ignored a ${DECISION_SIGNAL} signal. ${objection}`);
    else this.decide(decision as Decision);
  }

  private onUpdate(decision: unknown): void {
    // A validator does not run in a replay.
    this.refuseIfUnusable(decision);
    this.decide(decision as Decision);
  }

  private refuseIfUnusable(decision: unknown): void {
    const objection = this.objectionTo(decision);
    if (objection) throw ApplicationFailure.nonRetryable(objection, FAILURE.decisionRefused);
  }

  private objectionTo(decision: unknown): string | undefined {
    const ledgers = [...this.tasks].map((task) => task.ledger);
    return objectionTo(decision, ledgers, Date.now());
  }

  private decide(decision: Decision): void {
    for (const task of this.tasks) if (task.ledger.open.has(decision.id)) task.decide(decision);
  }
}

const current = new WorkflowLocal<RunState>();
const onUnsafeReset = new WorkflowLocal<(takeOver: Origin[]) => void>();

export function whenResetIsUnsafe(action: (takeOver: Origin[]) => void): void {
  onUnsafeReset.value = action;
}

export const isDryRun = (): boolean => workflowInfo().memo?.backstitchDryRun === true;

/** Absent in a workflow of the user's own that has not run a task. */
export const runStateIfAny = (): RunState | undefined => current.value;

export const runState = (): RunState => (current.value ??= new RunState());

/** Returns whether there were any. */
export async function rollBackOpenTasks(): Promise<boolean> {
  const run = current.value;
  if (!run?.sagasRunning) return false;
  run.closing = true;
  for (const task of run.tasks) run.stopIfClosing(task);
  await CancellationScope.nonCancellable(() => condition(() => run.sagasRunning === 0));
  return true;
}
