import type { Began, Called, Entry, Inherited, LockState, Reason, Resumed } from './entries.js';
import { LIMITS } from './limits.js';
import { isFailedWrite, type Outcome } from './outcome.js';
import type { Policy } from './policy.js';
import type { Decision, Question } from './questions.js';
import { advance, applyDecision, effectOf, newDelivery, type Step } from './step.js';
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
  /** In order. After continue-as-new, only those that still matter. */
  steps: Step[];
  nextStep: number;
  /** The steps that took effect, in the order in which they did. */
  landed: Step[];
  open: Map<string, Question>;
  decided: Map<string, Decided>;
  /** The latest that its calls have taken or returned, to be hidden wherever the task is shown. */
  secrets: string[];
  /** By resource. */
  locks: Map<string, LockState>;
  /** How many questions there have been. */
  asked: number;
  /** Grows with each entry, from run to run, so of two copies the higher is the later. */
  version: number;
  /** It waits for the user to answer a question of the model's. */
  listening: boolean;
  reason?: Reason;
  outcome?: Outcome<Encoded>;
}

export function openLedger(first: Began | Resumed): Ledger {
  const fresh = {
    policies: [],
    steps: [],
    landed: [],
    decided: [],
    nextStep: 1,
    asked: 0,
    secrets: [],
    locks: [],
    version: 0,
  };
  const from = first.type === 'began' ? { ...fresh, began: first } : first;
  const policies = new Map(from.policies);
  const ledger: Ledger = {
    began: from.began,
    phase: 'open',
    policies,
    steps: from.steps.map((step) => ({ ...step, policy: policies.get(step.tool) })),
    nextStep: from.nextStep,
    landed: [],
    open: new Map(),
    decided: new Map(from.decided.map((decided) => [decided.question.id, decided])),
    asked: from.asked,
    secrets: from.secrets,
    locks: new Map(from.locks),
    version: from.version ?? -Infinity,
    listening: false,
  };
  ledger.landed = from.landed.map((number) => stepOf(ledger, number));
  return ledger;
}

/** The entry from which a new run goes on. The ledger must be open, with nothing in flight. */
export function resumeEntry({
  began,
  policies,
  steps,
  landed,
  decided,
  nextStep,
  asked,
  secrets,
  locks,
  version,
}: Ledger): Resumed {
  const matters = (step: Step) =>
    step.state === 'applied' || effectOf(step) === 'nested' || effectOf(step) === 'irreversible' || isFailedWrite(step);
  return {
    type: 'resumed',
    began,
    policies: [...policies],
    steps: steps
      .filter(matters)
      .map((step) => ({ ...step, policy: undefined, notes: step.policy?.identity && step.notes, mended: undefined })),
    landed: landed.filter(matters).map(({ step }) => step),
    decided: [...decided.values()],
    nextStep,
    asked,
    secrets,
    locks: [...locks],
    version: version + 1,
  };
}

/** False while steps are still to be inherited. */
export const isComplete = ({ version }: Ledger): boolean => version >= 0;

/** Where a step is, or would be. It takes a search, since a ledger that was carried over has gaps. */
export function indexOf({ steps }: Ledger, number: number): number {
  let [low, high] = [0, steps.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((steps[middle] as Step).step < number) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function stepOf(ledger: Ledger, number: number): Step {
  const step = ledger.steps[indexOf(ledger, number)];
  if (step?.step !== number) throw new Error(`The ledger is inconsistent: it has no step ${number}`);
  return step;
}

/** Folds one entry in. It works in place, so that an entry costs the same however long the task is. */
export function apply(ledger: Ledger, entry: Entry): void {
  ledger.version++;
  switch (entry.type) {
    case 'began':
    case 'resumed':
      throw new Error('The ledger is inconsistent: the task began twice');
    case 'inherited':
      return inherit(ledger, entry);
    case 'called':
      return addStep(ledger, entry);
    case 'asked':
      ledger.asked++;
      ledger.open.set(entry.question.id, entry.question);
      return;
    case 'decided':
      return decide(ledger, entry.decision, entry.at);
    case 'lock':
      ledger.locks.set(entry.resource, entry.state);
      return;
    case 'heard':
    case 'said':
      return;
    case 'listening':
      ledger.listening = entry.on;
      return;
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
      ledger.reason = entry.outcome.status === 'committed' ? undefined : entry.outcome.reason;
      return;
    default:
      if (entry.type === 'answered' && entry.answer.secrets) {
        ledger.secrets = [...new Set([...ledger.secrets, ...entry.answer.secrets])].slice(-LIMITS.secrets);
      }
      return change(ledger, entry.step, (step) => advance(step, entry));
  }
}

function inherit(ledger: Ledger, { steps, last }: Inherited): void {
  for (const step of steps) ledger.steps.push({ ...step, policy: ledger.policies.get(step.tool) });
  if (!last) return;
  ledger.landed = last.landed.map((number) => stepOf(ledger, number));
  ledger.version = last.version;
}

function addStep(ledger: Ledger, called: Called): void {
  const { step, tool, key, input, problem, mended, needs, locks, within, turn } = called;
  if (step !== ledger.nextStep++) throw new Error(`The ledger is inconsistent: step ${step} is out of turn`);
  if (called.policy) ledger.policies.set(tool, called.policy);
  const policy = ledger.policies.get(tool);
  const delivery = { ...newDelivery(), problem };
  ledger.steps.push({
    step,
    tool,
    key,
    input,
    policy,
    mended,
    needs,
    locks,
    within,
    turn,
    state: problem ? 'failed' : 'pending',
    delivery,
  });
}

function decide(ledger: Ledger, decision: Decision, at: number): void {
  const question = ledger.open.get(decision.id);
  if (!question) throw new Error(`The ledger is inconsistent: question ${decision.id} is not open`);
  ledger.open.delete(question.id);
  ledger.decided.set(question.id, { question, decision, at });
  change(ledger, question.step, (step) => applyDecision(step, question, decision));
  if (decision.action === 'leave' && ledger.reason?.kind === 'requested') stepOf(ledger, question.step).waived = true;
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
