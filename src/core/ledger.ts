import type { Began, Called, Entry, Reason } from './entries.js';
import type { Outcome } from './outcome.js';
import type { Policy } from './policy.js';
import type { Decision, Question } from './questions.js';
import { advance, applyDecision, newDelivery, type Step } from './step.js';
import type { Encoded } from './values.js';

export interface Decided {
  question: Question;
  decision: Decision;
  at: number;
}

/** All that is known of a task: a fold of its entries, the same in the workflow and in a reader of its history. */
export interface Ledger {
  began: Began;
  /** New calls are accepted only while it is open. */
  phase: 'open' | 'committing' | 'stopped' | 'ended';
  policies: Map<string, Policy>;
  steps: Step[];
  /** The steps that took effect, in the order in which they did. */
  landed: Step[];
  open: Map<string, Question>;
  decided: Map<string, Decided>;
  reason?: Reason;
  outcome?: Outcome<Encoded>;
}

export const openLedger = (began: Began): Ledger => ({
  began,
  phase: 'open',
  policies: new Map(),
  steps: [],
  landed: [],
  open: new Map(),
  decided: new Map(),
});

export function stepOf(ledger: Ledger, number: number): Step {
  const step = ledger.steps[number - 1];
  if (!step) throw new Error(`The ledger is inconsistent: it has no step ${number}`);
  return step;
}

/** Folds one entry in. It works in place, so that an entry costs the same however long the task is. */
export function apply(ledger: Ledger, entry: Entry): void {
  switch (entry.type) {
    case 'began':
      throw new Error('The ledger is inconsistent: the task began twice');
    case 'called':
      return addStep(ledger, entry);
    case 'asked':
      ledger.open.set(entry.question.id, entry.question);
      return;
    case 'decided':
      return decide(ledger, entry.decision, entry.at);
    case 'committing':
      ledger.phase = 'committing';
      return;
    case 'reopened':
      ledger.phase = 'open';
      return;
    case 'stopped':
      ledger.phase = 'stopped';
      ledger.reason = entry.reason;
      return;
    case 'ended':
      ledger.phase = 'ended';
      ledger.outcome = entry.outcome;
      if (entry.outcome.status === 'committed') delete ledger.reason;
      return;
    default:
      return change(ledger, entry.step, (step) => advance(step, entry));
  }
}

function addStep(ledger: Ledger, { step, tool, key, input, policy, problem }: Called): void {
  if (step !== ledger.steps.length + 1) throw new Error(`The ledger is inconsistent: step ${step} is out of turn`);
  if (policy) ledger.policies.set(tool, policy);
  const state = problem ? 'failed' : 'pending';
  const delivery = { ...newDelivery(), problem };
  ledger.steps.push({ step, tool, key, input, policy: ledger.policies.get(tool), state, delivery });
}

function decide(ledger: Ledger, decision: Decision, at: number): void {
  const question = ledger.open.get(decision.id);
  if (!question) throw new Error(`The ledger is inconsistent: question ${decision.id} is not open`);
  ledger.open.delete(question.id);
  ledger.decided.set(question.id, { question, decision, at });
  change(ledger, question.step, (step) => applyDecision(step, decision));
  if (question.kind === 'past_no_return' && (decision.action === 'retry' || decision.action === 'done')) {
    ledger.phase = 'committing';
    delete ledger.reason;
  }
}

function change(ledger: Ledger, number: number, action: (step: Step) => void): void {
  const step = stepOf(ledger, number);
  const before = step.state;
  action(step);
  if (step.state === 'applied' && before !== 'applied') ledger.landed.push(step);
}
