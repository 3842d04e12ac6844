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

/**
 * The malformed calls that a model put right with its next write, which went out. Whoever saw one of them listed might
 * send it again. Saga code that goes on after such a call has more likely moved to its next item.
 */
function repairedIn(ledger: Ledger): Set<Step> {
  const repaired = new Set<Step>();
  let next: Step | undefined;
  for (const step of ledger.steps.filter((each) => each.policy && effectOf(each) !== 'read').reverse()) {
    const isRedone = next?.tool === step.tool && next.turn !== step.turn && (wentOut(next) || repaired.has(next));
    if (isRedone && step.delivery.problem?.kind === 'invalid') repaired.add(step);
    next = step;
  }
  return repaired;
}

const wentOut = ({ state }: Step) => state === 'applied' || state === 'reused';

function remains(ledger: Ledger) {
  const repaired = repairedIn(ledger);
  return {
    failed: refs(ledger, isFailedWrite),
    kept: refs(ledger, (step) => effectOf(step) === 'keep' && step.state === 'applied'),
    unsent: refs(ledger, (step) => effectOf(step) === 'irreversible' && !wentOut(step) && !repaired.has(step)),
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
