import { isEscalation } from '../core/questions.js';
import type { Fault } from './faults.js';
import type { Judge, Verdict } from './judge.js';
import type { Operator } from './people.js';
import { Rehearsal } from './rehearsal.js';
import type { SimulationOptions } from './run.js';
import { extensionsOf, forcesLookUp, rollsBack, simplerThan, type Extension } from './schedules.js';
import { SweepFailed } from './sweep-failed.js';

/** The runs of one sweep. It throws at the first that is not sound. */
export class Search {
  runs = 0;
  /** The faults that need an operator where the run that they were added to needed none. */
  readonly escalations: Fault[] = [];
  /** The schedules that the single faults lead to, and that have not been run. */
  readonly pairs: Extension[] = [];
  private readonly tried = new Set<Fault>();
  private readonly rehearsal: Rehearsal;

  constructor(
    private readonly judge: Judge,
    private readonly operator?: Operator,
  ) {
    this.rehearsal = new Rehearsal(judge, { operator });
  }

  async rehearse(): Promise<Verdict> {
    const clean = await this.rehearsal.cleanRun();
    return clean.failure ? this.fail(clean) : clean;
  }

  /**
   * Tries every fault at the first attempt of everything that any run reaches. So a compensation, a look-up or a saga's
   * fallback gets its faults on top of whichever fault first led to it.
   */
  async singles(clean: Verdict): Promise<void> {
    // A rollback of the whole task comes first, so that it is where the compensations get their faults.
    let level = this.followUps(clean, true).sort((a, b) => Number(rollsBack(b)) - Number(rollsBack(a)));
    while (level.length > 0) {
      const next = [];
      for (const { isSingle, escalationsBefore, ...extension } of level) {
        const verdict = await this.attempt({ faults: extension.faults });
        const isOwn = isSingle && !extension.point.retry;
        if (isOwn && escalationsIn(verdict) > escalationsBefore) this.escalations.push(extension.fault);
        next.push(...this.followUps(verdict, isSingle));
      }
      level = next;
    }
  }

  async attempt(options: SimulationOptions): Promise<Verdict> {
    this.runs++;
    const verdict = await this.judge.judge({ ...options, operator: this.operator });
    if (verdict.failure) return this.fail(verdict);
    await this.rehearsal.checkVisibility(verdict);
    return verdict;
  }

  /** What to run next on top of a run: each fault that is new, and after a single fault, a rollback. */
  private followUps(verdict: Verdict, afterSingle: boolean) {
    return extensionsOf(verdict.world.faults).flatMap((extension) => {
      const isNew = !extension.point.retry && !this.tried.has(extension.fault);
      if (isNew) this.tried.add(extension.fault);
      const isSingle = isNew || (afterSingle && forcesLookUp(extension));
      if (isSingle || (afterSingle && rollsBack(extension))) {
        return [{ ...extension, isSingle, escalationsBefore: escalationsIn(verdict) }];
      }
      if (afterSingle) this.pairs.push(extension);
      return [];
    });
  }

  /** Throws with the fewest of the run's faults that still show a problem. */
  private async fail(first: Verdict): Promise<never> {
    const { operator, judge } = this;
    let smallest = first;
    for (let simpler = simplerThan(first.world.faults), next; (next = simpler.shift());) {
      const verdict = await judge.judge({ ...next, operator });
      if (verdict.failure) simpler = simplerThan((smallest = verdict).world.faults);
    }
    const { struck: faults, seed } = smallest.world.faults;
    const closeLook = await judge.judge({ faults, seed, operator }, true);
    throw new SweepFailed(closeLook.failure ? closeLook : smallest);
  }
}

const escalationsIn = ({ simulation }: Verdict) => simulation.questions.filter(isEscalation).length;
