import type { Reason } from '../core/entries.js';
import { stepOf, type Ledger } from '../core/ledger.js';
import type { Outcome } from '../core/outcome.js';
import type { Decision, Question } from '../core/questions.js';
import { inspect } from '../core/readable.js';
import { decode, type Encoded } from '../core/values.js';
import { viewOf, withValues, type StepView } from '../core/view.js';
import type { RunHistory } from './history.js';

export type TaskState =
  | 'running'
  | 'committing'
  | 'rolling_back'
  | 'awaiting_approval'
  | 'escalated'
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

export const decodeOutcome = <Output>(outcome: Outcome<Encoded>): Outcome<Output> =>
  outcome.status === 'committed' ? { ...outcome, output: decode(outcome.output) as Output } : outcome;

function stateOf({ outcome, open, phase }: Ledger, closed: boolean): TaskState {
  if (outcome) return outcome.status;
  if (closed) return 'interrupted';
  if (open.size > 0)
    return [...open.values()].every(({ kind }) => kind === 'approval') ? 'awaiting_approval' : 'escalated';
  return phase === 'stopped' ? 'rolling_back' : phase === 'committing' ? 'committing' : 'running';
}

export function statusOf<Output>(history: RunHistory, ledger: Ledger | undefined): TaskStatus<Output> {
  const { id, closed, refusal } = history;
  const error = refusal ?? (closed ? `The workflow ${closed} before the task had an outcome.` : history.workflowError);
  if (!ledger) {
    const state = refusal ? 'refused' : closed ? 'interrupted' : 'running';
    return { id, name: history.workflowType, state, steps: [], questions: [], decisions: [], error };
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
    questions: (closed ? [] : [...ledger.open.values()]).map((question) => ({
      ...question,
      input: inspect(stepOf(ledger, question.step).input),
    })),
    decisions: [...ledger.decided.values()].map(({ question, decision, at }) => ({
      ...decision,
      output: inspect(decision.output),
      step: question.step,
      at,
    })),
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
