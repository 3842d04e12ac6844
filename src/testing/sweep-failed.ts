import { oneLine } from '../core/text.js';
import type { Fault } from './faults.js';
import type { Verdict } from './judge.js';
import { show, type Difference } from './state.js';

const DIFFERENCES_SHOWN = 20;

/** Lines of text, in which a list is indented. Control characters from a tool or a model never reach the terminal. */
export const lines = (...parts: (string | string[])[]): string =>
  parts
    .flatMap((part) => (typeof part === 'string' ? part : part.map((line) => `  ${line}`)))
    .map(oneLine)
    .join('\n');

export function describeDifferences(differences: Difference[]): string[] {
  const shown = differences
    .slice(0, DIFFERENCES_SHOWN)
    .map(({ path, expected, found }) => `${path}: expected ${show(expected)}, found ${show(found)}`);
  const more = differences.length - shown.length;
  return more > 0 ? [...shown, `and ${more} more`] : shown;
}

/** What `sweep` throws: the smallest schedule of faults that was found to show the problem. */
export class SweepFailed extends Error {
  override readonly name = 'SweepFailed';
  readonly faults: Fault[];
  readonly seed: number;
  readonly differences: Difference[];

  constructor({ failure = '', differences, simulation, world }: Verdict) {
    const { struck, seed } = world.faults;
    const schedule = `faults: [${struck.map((fault) => `'${fault}'`).join(', ')}]${seed ? `, seed: ${seed}` : ''}`;
    super(
      lines(
        failure,
        describeDifferences(differences),
        'Faults:',
        struck.length > 0 ? struck : ['none'],
        'What happened:',
        simulation.trace,
        'To run only this:',
        [`await sweep(scenario, { ${schedule} });`],
      ),
    );
    this.faults = struck;
    this.seed = seed;
    this.differences = differences;
  }
}
