import { z } from 'zod';
import * as is from '../activities/definition-schemas.js';
import { isEscalation } from '../core/questions.js';
import { withoutAttempt, type Fault, type Point } from './faults.js';
import { Judge, type SweepScenario, type Verdict } from './judge.js';
import type { Operator } from './people.js';
import { rehearse } from './rehearsal.js';
import type { SimulationOptions } from './run.js';
import { optionsSchema } from './simulate.js';
import { SweepFailed } from './sweep-failed.js';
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

/** A schedule that has run, with one more fault at a point that it reached. */
interface Candidate {
  faults: Fault[];
  fault: Fault;
  point: Point;
  /** The new fault is on the same step as the one before. */
  close: boolean;
}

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
  const report = { single: 0, pairs: 0, random: 0, pairsLeftOut: 0, escalations: [] };
  if (faults) {
    (await search.attempt({ faults, seed })).world.faults.throwIfAnyMissed();
    return report;
  }

  const { single, escalations, nextLevel } = await search.singles(clean);
  const rank = ({ faults, close }: Candidate) => chance(seed, faults.join()) + (close ? 0 : 1);
  const ranked = nextLevel.map((pair) => ({ pair, rank: rank(pair) })).sort((a, b) => a.rank - b.rank);
  const chosen = ranked.slice(0, pairs);
  for (const { pair } of chosen) await search.attempt({ faults: pair.faults });
  for (let n = 1; n <= random; n++) {
    await search.attempt({ seed: seed * random + n, faultRate: RANDOM_FAULT_RATES[n % RANDOM_FAULT_RATES.length] });
  }
  return { single, pairs: chosen.length, random, pairsLeftOut: ranked.length - chosen.length, escalations };
}

class Search {
  constructor(
    private readonly judge: Judge,
    private readonly operator?: Operator,
  ) {}

  async rehearse(): Promise<Verdict> {
    const clean = await rehearse(this.judge, { operator: this.operator });
    if (clean.failure) throw new SweepFailed(clean);
    return clean;
  }

  /**
   * Tries every fault at the first attempt of everything that any run reaches. So a compensation, a look-up or a saga's
   * fallback gets its faults on top of whichever fault first led to it.
   */
  async singles(clean: Verdict) {
    const tried = new Set<Fault>();
    const queue: (Candidate & { isNew: boolean })[] = [];
    const nextLevel: Candidate[] = [];
    const escalations: Fault[] = [];
    const extend = (verdict: Verdict, toPairs: boolean) => {
      for (const candidate of candidatesAfter(verdict)) {
        const isNew = !candidate.point.retry && !tried.has(candidate.fault);
        if (isNew) tried.add(candidate.fault);
        // Some faults show only in a rollback that follows them.
        if (isNew || (toPairs && failsCommit(candidate))) queue.push({ ...candidate, isNew });
        else if (toPairs) nextLevel.push(candidate);
      }
    };

    extend(clean, false);
    // First, so that compensations are swept in a rollback of the whole task.
    queue.sort((a, b) => Number(failsCommit(b)) - Number(failsCommit(a)));
    for (const { faults, fault, isNew } of queue) {
      const verdict = await this.attempt({ faults });
      if (isNew && verdict.simulation.questions.some(isEscalation)) escalations.push(fault);
      extend(verdict, isNew);
    }
    return { single: queue.length, escalations, nextLevel };
  }

  /** Throws if the run is not sound, with the fewest of its faults that still show that. */
  async attempt(options: SimulationOptions): Promise<Verdict> {
    const { operator, judge } = this;
    const first = await judge.judge({ ...options, operator });
    if (!first.failure) return first;

    let smallest = first;
    for (let simpler = simplerThan(smallest), next; (next = simpler.shift());) {
      const verdict = await judge.judge({ ...next, operator });
      if (verdict.failure) simpler = simplerThan((smallest = verdict));
    }
    const { struck: faults, seed } = smallest.world.faults;
    const closeLook = await judge.judge({ faults, seed, operator }, true);
    throw new SweepFailed(closeLook.failure ? closeLook : smallest);
  }
}

const failsCommit = ({ point }: Candidate) => point.kinds.includes('fails');

/** Faults at earlier points belong to the schedules that have those first. */
function candidatesAfter({ world }: Verdict): Candidate[] {
  const { points, struck, lastStruckAt } = world.faults;
  const last = points[lastStruckAt];
  return points.slice(Math.max(0, lastStruckAt)).flatMap((point) =>
    point.kinds
      .filter((kind) => point !== last || (kind === 'cancel' && !struck.includes(`${point.name}: cancel`)))
      .map((kind) => {
        const fault: Fault = `${point.name}: ${kind}`;
        return { faults: [...struck, fault], fault, point, close: point.subject === last?.subject };
      }),
  );
}

/** The schedules with one fault fewer, and then the same faults with the usual timing. */
function simplerThan({ world }: Verdict): SimulationOptions[] {
  const { struck, seed } = world.faults;
  const fewer = struck.flatMap((_, index) => [struck.toSpliced(index, 1), withoutAttempt(struck, index)]);
  return [...fewer.map((faults) => ({ faults, seed })), ...(seed === 0 ? [] : [{ faults: struck }])];
}
