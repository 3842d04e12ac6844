import {
  ApplicationFailure,
  defineSignal,
  defineUpdate,
  log,
  scheduleActivity,
  setHandler,
} from '@temporalio/workflow';
import { Budget } from '../core/budget.js';
import { objectionTo, type Decision } from '../core/questions.js';
import type { Task } from '../core/task.js';
import { FORMAT } from '../protocol/envelope.js';
import { ACTIVITY, DECISION_SIGNAL, DECISION_UPDATE, FAILURE } from '../protocol/names.js';
import { RECORD_OPTIONS, UNREPORTED_USAGE } from './activity-options.js';
import { Throttle } from './throttle.js';

/** What the tasks of one workflow run share. */
export class RunState {
  readonly budget = new Budget(UNREPORTED_USAGE);
  readonly throttle = new Throttle(() =>
    scheduleActivity(ACTIVITY.record, [{ backstitch: FORMAT, task: 0 }], RECORD_OPTIONS),
  );
  readonly tasks = new Set<Task>();
  ordinals = 0;

  constructor() {
    const description = 'Answers an escalation or approval: {"id": "…", "action": "…", "by": "…", "reason": "…"}';
    setHandler(defineSignal<[unknown]>(DECISION_SIGNAL), (decision) => this.onSignal(decision), { description });
    setHandler(defineUpdate<void, [unknown]>(DECISION_UPDATE), (decision) => this.onUpdate(decision), {
      validator: (decision) => this.refuseIfUnusable(decision),
      description,
    });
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

// Each workflow run has its own copy of this module.
let current: RunState | undefined;

export const runState = (): RunState => (current ??= new RunState());
