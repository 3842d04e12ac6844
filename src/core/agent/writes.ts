import type { Ledger } from '../ledger.js';
import { readable } from '../readable.js';
import type { Step } from '../step.js';
import { clip, stepLabel } from '../text.js';
import type { Encoded } from '../values.js';

/** The steps whose effects are in place. */
export const standingWrites = (ledger: Ledger): Step[] =>
  ledger.landed.filter(({ state }) => state === 'applied' || state === 'left');

export const brief = (value: Encoded): string => clip(JSON.stringify(readable(value)), 100);

export const describeWrite = (step: Step): string =>
  `${stepLabel(step)}, ${brief(step.input)}${step.output === undefined || step.policy?.sealed ? '' : ` giving ${brief(step.output)}`}`;
