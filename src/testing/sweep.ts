import { z } from 'zod';
import * as is from '../activities/definition-schemas.js';
import type { Fault } from './faults.js';
import { Judge, type SweepScenario } from './judge.js';
import type { Operator } from './people.js';
import { Search } from './search.js';
import { optionsSchema } from './simulate.js';
import { chance } from './timeline.js';

export interface SweepOptions {
  /** How many pairs of faults to try, those on one step first. By default 1,000. `Infinity` tries all. */
  pairs?: number;
  /** How many runs to make with random faults and timing. By default 200. */
  random?: number;
  /** Chooses the pairs and the random runs. By default 0. */
  seed?: number;
  /** Runs this one schedule in place of the sweep. */
  faults?: Fault[];
  operator?: Operator;
}

export interface SweepReport {
  /** How many runs each stage made. */
  single: number;
  pairs: number;
  random: number;
  /** The pairs that there was no room for. */
  pairsLeftOut: number;
  /** The single faults that need an operator. */
  escalations: Fault[];
}

const schema = optionsSchema.omit({ faultRate: true }).extend({
  pairs: z.union([z.int().min(0), z.literal(Infinity)]).default(1000),
  random: z.int().min(0).default(200),
});

/** Few faults let a task get far, and many pile up on one step. */
const RANDOM_FAULT_RATES = [0.1, 0.3, 0.7];

/**
 * Proves a task all-or-nothing under faults, by the state of its target: each fault at each step and compensation, then
 * pairs, then random runs. `scenario` is called for every run, and has to give a fresh target.
 */
export async function sweep<Input, Output, State>(
  scenario: () => SweepScenario<Input, Output, State> | PromiseLike<SweepScenario<Input, Output, State>>,
  options: SweepOptions = {},
): Promise<SweepReport> {
  if (typeof scenario !== 'function') throw new TypeError('sweep takes a function that makes a fresh scenario.');
  const { pairs, random, seed = 0, faults, operator } = is.checkDefinition('The set of options', schema, options);
  const search = new Search(new Judge(scenario), operator);
  const clean = await search.rehearse();
  if (faults) {
    (await search.attempt({ faults, seed })).world.faults.throwIfAnyMissed();
    return { single: 0, pairs: 0, random: 0, pairsLeftOut: 0, escalations: [] };
  }

  await search.singles(clean);
  const { runs: single, escalations } = search;
  const ranked = search.pairs
    .map(({ faults, close }) => ({ faults, rank: chance(seed, faults.join()) + (close ? 0 : 1) }))
    .sort((a, b) => a.rank - b.rank);
  const chosen = ranked.slice(0, pairs);
  for (const { faults } of chosen) await search.attempt({ faults });
  for (let n = 1; n <= random; n++) {
    await search.attempt({ seed: seed * random + n, faultRate: RANDOM_FAULT_RATES[n % RANDOM_FAULT_RATES.length] });
  }
  return { single, pairs: chosen.length, random, pairsLeftOut: ranked.length - chosen.length, escalations };
}
