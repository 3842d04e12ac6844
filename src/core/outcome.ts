import type { Reason } from './entries.js';
import type { Ledger } from './ledger.js';
import { effectOf, type Step } from './step.js';
import { decode, type Encoded } from './values.js';

export interface StepRef {
  step: number;
  tool: string;
  key: string;
}

interface Remains {
  /** `keep` steps that took effect. They are meant to outlive a rollback. */
  kept: StepRef[];
  /** Effects that a rollback should have removed and did not. Empty unless the status is `partial`. */
  leftovers: StepRef[];
  /** Irreversible calls that never went out. For a committed task, those that were denied, skipped or refused. */
  unsent: StepRef[];
  /** Other writes that were called with valid arguments, and were refused, denied or skipped. */
  failed: StepRef[];
}

export type Committed<Output> = { status: 'committed'; output: Output } & Remains;
export type NotCommitted = { status: 'rolled_back' | 'partial'; reason: Reason } & Remains;
export type Outcome<Output = unknown> = Committed<Output> | NotCommitted;

const refs = (ledger: Ledger, test: (step: Step) => boolean): StepRef[] =>
  ledger.steps.filter(test).map(({ step, tool, key }) => ({ step, tool, key }));

export const isFailedWrite = (step: Step): boolean =>
  ['write', 'keep', 'nested'].includes(effectOf(step) ?? '') &&
  (step.state === 'unsent' || (step.state === 'failed' && step.delivery.problem?.kind !== 'invalid'));

function remains(ledger: Ledger) {
  const lastSent = new Map(ledger.landed.map(({ tool, step }) => [tool, step]));
  // Whoever saw a malformed call listed after its repair had gone out might send it again.
  const wasRepaired = ({ tool, step, delivery }: Step) =>
    delivery.problem?.kind === 'invalid' && (lastSent.get(tool) ?? 0) > step;
  return {
    failed: refs(ledger, isFailedWrite),
    kept: refs(ledger, (step) => effectOf(step) === 'keep' && step.state === 'applied'),
    unsent: refs(
      ledger,
      (step) => effectOf(step) === 'irreversible' && !['applied', 'reused'].includes(step.state) && !wasRepaired(step),
    ),
  };
}

export const committed = <Output>(ledger: Ledger, output: Output): Committed<Output> => ({
  status: 'committed',
  output,
  leftovers: [],
  ...remains(ledger),
});

const GONE = ['read', 'done', 'failed', 'unsent', 'reused', 'undone'];

export const isLeftOver = (step: Step): boolean => effectOf(step) !== 'keep' && !GONE.includes(step.state);

/** The status is read off the steps, so that no path through the engine can claim a rollback that did not happen. */
export function notCommitted(ledger: Ledger, reason: Reason): NotCommitted {
  const leftovers = refs(ledger, isLeftOver);
  return { status: leftovers.length > 0 ? 'partial' : 'rolled_back', reason, leftovers, ...remains(ledger) };
}

export const decodeOutcome = <Output>(outcome: Outcome<Encoded>): Outcome<Output> =>
  outcome.status === 'committed' ? { ...outcome, output: decode(outcome.output) as Output } : outcome;
