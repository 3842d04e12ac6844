import type { Reason } from '../core/entries.js';
import { stepOf, type Decided, type Ledger } from '../core/ledger.js';
import { decodeOutcome, type Outcome } from '../core/outcome.js';
import { isEscalation, type Decision, type Question } from '../core/questions.js';
import { inspect } from '../core/readable.js';
import { viewOf, withValues, type StepView } from '../core/view.js';
import type { RunHistory } from './history.js';

export type TaskState =
  | 'running'
  | 'committing'
  | 'rolling_back'
  | 'awaiting_approval'
  | 'awaiting_user'
  | 'escalated'
  /** A conversation with no request in its current run. */
  | 'idle'
  | Outcome['status']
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
  name: string;
  state: TaskState;
  steps: StepView[];
  /** What it is waiting for a person to answer. */
  questions: OpenQuestion[];
  decisions: RecordedDecision[];
  /** Why it stopped. */
  reason?: Reason;
  outcome?: Outcome<Output>;
  /** Why it was refused or interrupted, or why the workflow's code cannot go on until it is fixed. */
  error?: string;
}

export const questionOf = (ledger: Ledger, question: Question): OpenQuestion => ({
  ...question,
  input: inspect(stepOf(ledger, question.step).input),
});

export const decisionOf = ({ question, decision, at }: Decided): RecordedDecision => ({
  ...decision,
  output: inspect(decision.output),
  step: question.step,
  at,
});

function stateOf({ outcome, open, phase, listening }: Ledger, closed: boolean): TaskState {
  if (outcome) return outcome.status;
  if (closed) return 'interrupted';
  const questions = [...open.values()];
  if (questions.some(isEscalation)) return 'escalated';
  if (questions.some(({ kind }) => kind === 'approval')) return 'awaiting_approval';
  if (questions.length > 0 || listening) return 'awaiting_user';
  return phase === 'stopped' ? 'rolling_back' : phase === 'committing' ? 'committing' : 'running';
}

export function statusOf<Output>(history: RunHistory, ledger: Ledger | undefined): TaskStatus<Output> {
  const { id, closed, refusal } = history;
  const error = refusal ?? (closed ? `The workflow ${closed} before the task had an outcome.` : history.workflowError);
  if (!ledger) {
    const idle = history.start.carried?.desk.inbox.length === 0;
    const state = refusal ? 'refused' : idle ? 'idle' : closed ? 'interrupted' : 'running';
    return {
      id,
      name: history.workflowType,
      state,
      steps: [],
      questions: [],
      decisions: [],
      error: idle ? history.workflowError : error,
    };
  }

  const state = stateOf(ledger, closed !== undefined);
  const steps = ledger.steps.map((step) => withValues(viewOf(step), inspect));
  // Nobody is left to hear how these ended.
  if (state === 'interrupted') for (const step of steps) if (step.state === 'sending') step.state = 'unknown';
  return {
    id,
    name: ledger.began.name,
    state,
    steps,
    questions: (closed ? [] : [...ledger.open.values()]).map((question) => questionOf(ledger, question)),
    decisions: [...ledger.decided.values()].map(decisionOf),
    reason: ledger.reason,
    outcome: ledger.outcome && decodeOutcome(ledger.outcome),
    error: ledger.outcome ? undefined : error,
  };
}

/** Of a workflow's tasks, the one that most needs to be looked at: waiting for a person, else unfinished, else last. */
export function currentStatusOf<Output>(history: RunHistory): TaskStatus<Output> {
  const { all } = history.ledgers;
  return statusOf(history, all.find(({ open }) => open.size > 0) ?? all.find(({ outcome }) => !outcome) ?? all.at(-1));
}
