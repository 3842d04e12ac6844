import { addCounts } from '../support/audit.js';
import { simulateSeed } from './one-task.js';

export const FAULT_COUNTS = ['duplicates', 'orphans', 'falseOutcomes', 'unfinished', 'brokenRules'];

/** Simulates the tasks of a range of seeds. `seen` counts the outcomes, faults and questions that came up. */
export async function simulateSeeds(first, count) {
  const totals = Object.fromEntries(['tasks', ...FAULT_COUNTS, 'escalations'].map((name) => [name, 0]));
  const seen = {};
  const failures = [];
  for (let seed = first; seed < first + count; seed++) {
    const { counts, details } = await simulateSeed(seed).catch((cause) => {
      throw new Error(`The simulation of seed ${seed} threw.`, { cause });
    });
    addCounts(totals, counts);
    if (FAULT_COUNTS.some((name) => counts[name] > 0) && failures.length < 3) failures.push(details);
    const { outcomes, faults, questions } = details;
    for (const name of [
      ...outcomes.map(({ status }) => status),
      ...faults.map((fault) => fault.split(': ')[1]),
      ...questions.map(({ kind }) => kind),
    ]) {
      seen[name] = (seen[name] ?? 0) + 1;
    }
  }
  return { totals, seen, failures };
}
