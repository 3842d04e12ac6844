import type { Ledger } from '../ledger.js';
import type { Within } from '../ports.js';
import { readable } from '../readable.js';
import { stepsWithin } from '../scope.js';
import { effectOf, type Step } from '../step.js';
import { clip, stepLabel } from '../text.js';
import type { Encoded } from '../values.js';

/** The steps whose effects are in place: all, or those of one nested call. A call that made some comes after them. */
export function standingWrites(ledger: Ledger, within?: Within): Step[] {
  const steps = new Set(stepsWithin(ledger, within));
  const writes = ledger.landed.filter((step) => steps.has(step) && (step.state === 'applied' || step.state === 'left'));
  const madeAWrite = (call: Step) =>
    stepsWithin(ledger, call).some((step) => step.state === 'applied' && effectOf(step) !== 'keep');
  return [...writes, ...[...steps].filter((step) => step.state === 'done' && madeAWrite(step))];
}

export const brief = (value: Encoded): string => clip(JSON.stringify(readable(value)), 100);

export const describeWrite = (step: Step): string =>
  `${stepLabel(step)}, ${brief(step.input)}${step.output === undefined || step.policy?.sealed ? '' : ` giving ${brief(step.output)}`}`;
