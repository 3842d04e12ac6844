import { displayOf, type Display } from '../core/display.js';
import type { Reason } from '../core/entries.js';
import { stepOf, type Decided, type Ledger } from '../core/ledger.js';
import { decodeOutcome, type Outcome } from '../core/outcome.js';
import type { Decision, Question } from '../core/questions.js';
import { inspect } from '../core/readable.js';
import { stateOf, type LedgerState } from '../core/task-state.js';
import type { Step } from '../core/step.js';
import type { Encoded } from '../core/values.js';
import { viewOf, withValues, type StepView } from '../core/view.js';
import { command, shellWord } from '../protocol/instructions.js';
import type { RunHistory } from './history.js';
import type { LockView } from './locks.js';

export type TaskState =
  | LedgerState
  /** A conversation with no request in its current run. */
  | 'idle'
  /** A dry run that has ended. It has no outcome. */
  | 'planned'
  /** It never began. */
  | 'refused'
  /** Its workflow ended before it did, and nothing was undone. */
  | 'interrupted';

export interface OpenQuestion extends Question {
  /** The arguments of the call in question. */
  input: unknown;
}

export interface RecordedDecision extends Decision<unknown> {
  step: number;
  at: number;
}

export interface TaskStatus<Output = unknown> {
  id: string;
  /** The same as `id`, unless that is the id of its late rollback. */
  taskId: string;
  /** The workflow that holds the task: its own, or that of its late rollback. */
  workflowId: string;
  runId: string;
  name: string;
  labels: Record<string, string>;
  /** Where a workflow can hold several tasks: what `rollback` knows this one by. */
  request?: string;
  /** Of an agent that has variants. */
  variant?: string;
  /** Its steps say what would have happened, and nothing was written. */
  dryRun?: true;
  state: TaskState;
  locks: LockView[];
  steps: StepView[];
  /** What it is waiting for a person to answer. */
  questions: OpenQuestion[];
  decisions: RecordedDecision[];
  /** Why it stopped. */
  reason?: Reason;
  outcome?: Outcome<Output>;
  /** Why it was refused or interrupted, or why the workflow's code cannot go on until it is fixed. */
  error?: string;
  /** Who asked for a cancel. */
  cancel?: { by: string; reason?: string };
  /** It has work that no worker has taken for some seconds, which may include a cancel or a decision. */
  noWorker?: { taskQueue: string; since: number };
}

export interface StatusOptions {
  /** For showing to people: secrets are hidden as in the log, and every value is plain JSON. */
  redacted?: boolean;
}

/** The parts of a ledger as the client gives them out. */
export class Presenter {
  private readonly display?: Display;

  constructor(
    private readonly ledger: Ledger,
    { redacted }: StatusOptions,
  ) {
    if (redacted) this.display = displayOf(ledger);
  }

  value(value: Encoded): unknown {
    return this.display ? this.display.value(value) : inspect(value);
  }

  text(text: string): string {
    return this.display?.text(text) ?? text;
  }

  step(step: Step): StepView {
    this.display?.catchUp([step]);
    return this.display?.step(step) ?? withValues(viewOf(step), inspect);
  }

  question(question: Question): OpenQuestion {
    const { input } = this.step(stepOf(this.ledger, question.step));
    return { ...(this.display?.question(question) ?? question), input };
  }

  decision({ question, decision, at }: Decided): RecordedDecision {
    const reason = decision.reason && this.text(decision.reason);
    return { ...decision, reason, output: this.value(decision.output), step: question.step, at };
  }

  reason(reason: Reason): Reason {
    return this.display?.reason(reason) ?? reason;
  }

  outcome<Output>(outcome: Outcome<Encoded>): Outcome<Output> {
    if (outcome.status !== 'committed') return { ...outcome, reason: this.reason(outcome.reason) };
    return this.display ? { ...outcome, output: this.value(outcome.output) as Output } : decodeOutcome(outcome);
  }
}

const USUAL_WAIT_FOR_A_WORKER = 2000;

export const noWorkerFor = ({
  closed,
  taskQueue,
  unclaimedSince: since = Infinity,
}: RunHistory): TaskStatus['noWorker'] =>
  !closed && Date.now() - since > USUAL_WAIT_FOR_A_WORKER ? { taskQueue, since } : undefined;

export const requestOf = (history: RunHistory, ledger: Ledger): string | undefined =>
  ledger.began.whole || history.rollbackOf ? undefined : history.namesOf(ledger)[0];

export const rollbackCommand = ({ taskId, request }: TaskStatus): string =>
  command('rollback', [taskId], request === undefined ? '' : `--request ${shellWord(request)}`);

/** What one run's history says of one task, or of none that has begun. */
export function statusOf<Output>(
  history: RunHistory,
  ledger: Ledger | undefined,
  options: StatusOptions = {},
): TaskStatus<Output> {
  const { id, runId, closed, refusal, cancel } = history;
  const place = {
    id,
    taskId: history.rollbackOf?.workflowId ?? id,
    workflowId: id,
    runId,
    cancel,
    noWorker: noWorkerFor(history),
  };
  const error = refusal ?? (closed ? `The workflow ${closed} before the task had an outcome.` : history.workflowError);
  if (!ledger) {
    const idle = history.start.carried?.desk.inbox.length === 0;
    const state = refusal ? 'refused' : idle ? 'idle' : closed ? 'interrupted' : 'running';
    const nothing = { labels: {}, locks: [], steps: [], questions: [], decisions: [] };
    return { ...place, name: history.workflowType, state, ...nothing, error: idle ? history.workflowError : error };
  }

  const shown = new Presenter(ledger, options);
  const { variant, dryRun } = ledger.began;
  const state = closed && !ledger.outcome ? 'interrupted' : dryRun && ledger.outcome ? 'planned' : stateOf(ledger);
  const steps = ledger.steps.map((step) => shown.step(step));
  // Nobody is left to hear how these ended.
  if (state === 'interrupted') for (const step of steps) if (step.state === 'sending') step.state = 'unknown';
  return {
    ...place,
    cancel: cancel && { ...cancel, reason: cancel.reason && shown.text(cancel.reason) },
    name: ledger.began.name,
    labels: ledger.began.labels ?? {},
    request: requestOf(history, ledger),
    variant,
    dryRun,
    state,
    locks: [],
    steps,
    questions: (closed ? [] : [...ledger.open.values()]).map((question) => shown.question(question)),
    decisions: [...ledger.decided.values()].map((decided) => shown.decision(decided)),
    reason: ledger.reason && shown.reason(ledger.reason),
    outcome: ledger.outcome && !dryRun ? shown.outcome(ledger.outcome) : undefined,
    error: ledger.outcome || error === undefined ? undefined : shown.text(error),
  };
}
