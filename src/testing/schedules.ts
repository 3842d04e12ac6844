import { withoutAttempt, type Fault, type Faults, type Point } from './faults.js';
import type { SimulationOptions } from './run.js';

/** A schedule that has run, with one more fault at a point that it reached. */
export interface Extension {
  faults: Fault[];
  fault: Fault;
  point: Point;
  /** The new fault is on the same step as the one before. */
  close: boolean;
}

/** Faults at points before its last one belong to the schedules that have those first. */
export function extensionsOf({ points, struck, lastStruckAt, fetching }: Faults): Extension[] {
  const last = points[lastStruckAt];
  return points.slice(Math.max(0, lastStruckAt)).flatMap((point) =>
    point.kinds
      .filter((kind) => point !== last || (kind === 'cancel' && !struck.includes(`${point.name}: cancel`)))
      .filter((kind) => kind !== 'fetch fails' || fetching.has(point.name))
      .map((kind) => {
        const fault: Fault = `${point.name}: ${kind}`;
        return { faults: [...struck, fault], fault, point, close: point.subject === last?.subject };
      }),
  );
}

export const rollsBack = ({ point }: Extension): boolean => point.kinds.includes('fails');

/** A tool that can be sent again has its `reconcile` called only when that keeps failing. */
export const forcesLookUp = ({ point, fault, close }: Extension): boolean =>
  close && point.beforeLookUp === true && fault.endsWith(': outage');

/** The schedules with one fault fewer, and then the same faults with the usual timing. */
export function simplerThan({ struck, seed }: Faults): SimulationOptions[] {
  const fewer = struck.flatMap((_, index) => [struck.toSpliced(index, 1), withoutAttempt(struck, index)]);
  return [...fewer.map((faults) => ({ faults, seed })), ...(seed === 0 ? [] : [{ faults: struck }])];
}
