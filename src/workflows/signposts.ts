import {
  CancellationScope,
  condition,
  proxySinks,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import { REPEAT } from '../core/agent/repeats.js';
import type { Entry } from '../core/entries.js';
import { stepOf, type Ledger } from '../core/ledger.js';
import { isForOperator, type Question } from '../core/questions.js';
import { mostPressing, stateOf } from '../core/task-state.js';
import { effectOf } from '../core/step.js';
import type { Observation } from '../protocol/envelope.js';
import { HAS_RUN_A_TASK, MEMO } from '../protocol/names.js';
import { labelTerms } from '../protocol/search.js';
import { closeQuestion, openQuestion, type Child } from './question-workflow.js';
import type { Throttle } from './throttle.js';

const { backstitch: sink } = proxySinks<{ backstitch: { observe(observation: Observation): void } }>();

const LABELS = { name: 'BackstitchLabels', type: 'KEYWORD_LIST' } as const;

/** What an agent has used of its limits. It is counted up in place. */
export interface Effort {
  turns: number;
  tokens: number;
}

/**
 * Lets people find and follow the tasks of one run: search attributes, a workflow for each open question, and metrics.
 * For a task with no trouble, all of it rides on workflow tasks that complete anyway.
 */
export class Signposts {
  /** The tasks that are open, and the last that ended. */
  private ledgers: Ledger[] = [];
  private posted = '';
  private readonly opening = new Map<Question, Promise<Child | undefined>>();
  private readonly closing = new Set<Promise<unknown>>();

  constructor(
    private readonly throttle: Throttle,
    /** The workflow does not end before what is given to this has. */
    private readonly hold: (work: Promise<unknown>) => void,
    private readonly resetChecked: () => Promise<unknown> | undefined,
  ) {}

  get current(): Ledger | undefined {
    return mostPressing(this.ledgers);
  }

  add(ledger: Ledger): void {
    this.ledgers = [...this.ledgers.filter(({ outcome }) => !outcome), ledger];
    if (!ledger.began.indexed && !workflowInfo().memo?.[MEMO]) upsertMemo(HAS_RUN_A_TASK);
    this.post();
  }

  onEntry(ledger: Ledger, entry: Entry): void {
    if (ledger.began.dryRun) return;
    if (entry.type === 'asked' && isForOperator(entry.question)) this.open(ledger, entry.question);
    const answered = entry.type === 'decided' && ledger.decided.get(entry.decision.id);
    if (answered) this.close(ledger, answered.question);
    if (['asked', 'decided', 'listening', 'ended'].includes(entry.type)) this.post();
    observe(() => observationOf(ledger, entry));
  }

  async onEnd(ledger: Ledger, used: Effort | undefined): Promise<void> {
    if (ledger.began.dryRun) return;
    // A child that ended during the last workflow task would have that run again, and the outcome counted twice.
    if (this.closing.size > 0) await Promise.all(this.closing);
    const { name, agent, variant, origin, trace, at: beganAt } = ledger.began;
    const { kind: reason, code } = ledger.reason ?? {};
    const ending = {
      status: ledger.outcome?.status ?? 'partial',
      reason,
      breaker: reason === 'limit' ? code : undefined,
    };
    observe(() => ({
      type: 'ended',
      name,
      agent,
      variant,
      taskId: origin.workflowId,
      trace,
      beganAt,
      ...ending,
      used,
    }));
  }

  /** The check of a reset ends the workflows of all questions. If the tasks go on, theirs are opened again. */
  afterReset(tasksGoOn: boolean): void {
    this.opening.clear();
    this.closing.clear();
    if (!tasksGoOn) this.ledgers = [];
    for (const ledger of this.ledgers) {
      for (const question of ledger.open.values()) if (isForOperator(question)) this.open(ledger, question);
    }
  }

  private open(ledger: Ledger, question: Question): void {
    const opening = openQuestion(ledger, question, this.throttle);
    this.opening.set(question, opening);
    this.hold(opening);
    // To cancel or terminate a question's workflow must not hide the question.
    void opening.then(async (child) => {
      await child?.result().catch(() => undefined);
      await this.resetChecked();
      if (child && this.opening.get(question) === opening) this.open(ledger, question);
    });
  }

  private close(ledger: Ledger, question: Question): void {
    const opening = this.opening.get(question);
    if (!opening) return;
    this.opening.delete(question);
    this.hold(onceAllElseHasRun(opening).then(() => closeQuestion(ledger, question)));
    const ended: Promise<unknown> = opening
      .then((child) => child?.result())
      .catch(() => undefined)
      .then(() => this.closing.delete(ended));
    this.closing.add(ended);
  }

  private post(): void {
    const ledger = this.current;
    // To set an attribute that the namespace lacks would wedge the workflow.
    if (!ledger?.began.indexed) return;
    const state = stateOf(ledger);
    const coarse = state === 'committing' || state === 'rolling_back' ? 'running' : state;
    const labels = labelTerms(ledger.began.labels);
    const values = JSON.stringify([coarse, labels]);
    if (this.posted === values) return;
    this.posted = values;
    // An earlier task's labels must not stay on one that has none.
    const hadLabels = workflowInfo().typedSearchAttributes.get(LABELS) !== undefined;
    upsertSearchAttributes([
      { key: { name: 'BackstitchState', type: 'KEYWORD' }, value: coarse },
      ...(labels.length > 0 || hadLabels ? [{ key: LABELS, value: labels.length > 0 ? labels : null }] : []),
    ]);
  }
}

/**
 * A decision and the start of its question's workflow can come in one activation, and in a replay in two. A condition is
 * looked at only when no other code can run, so what follows it has the same place among the commands either way.
 */
function onceAllElseHasRun(work: Promise<unknown>): Promise<void> {
  let settled = false;
  const settle = () => (settled = true);
  work.then(settle, settle);
  return CancellationScope.nonCancellable(() => condition(() => settled));
}

function observe(make: () => Observation | undefined): void {
  const observation = workflowInfo().unsafe.isReplaying ? undefined : make();
  if (observation) sink.observe(observation);
}

function observationOf(ledger: Ledger, entry: Entry): Observation | undefined {
  if (entry.type === 'asked') return { type: 'asked', kind: entry.question.kind, tool: entry.question.tool };
  if (entry.type !== 'reused' && (entry.type !== 'failed' || entry.problem.code !== REPEAT)) return undefined;
  const step = stepOf(ledger, entry.step);
  return effectOf(step) === 'read' ? undefined : { type: 'repeat', tool: step.tool };
}
