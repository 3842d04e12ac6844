import type { Judge, Verdict } from './judge.js';
import type { SimulationOptions } from './run.js';
import { describeDifferences, lines } from './sweep-failed.js';

/** A scenario that a sweep could learn nothing from, or nothing true. */
export class ScenarioError extends Error {
  override readonly name = 'ScenarioError';
}

/** Runs the scenario with no faults, and makes sure that a sweep of it cannot pass for nothing. */
export async function rehearse(judge: Judge, options: SimulationOptions): Promise<Verdict> {
  let clean!: Verdict;
  const drift = await judge.differencesAtStart(async () => (clean = await judge.judge(options, true)));
  if (drift.length > 0) {
    throw new ScenarioError(
      lines(
        'The target does not start out the same each time. Reset it in the function that makes the scenario, and ' +
          'leave random ids and times out of the snapshot.',
        describeDifferences(drift),
      ),
    );
  }

  const { simulation, stage, seen, standing, differences } = clean;
  const refuse = (why: string, ...more: string[]) =>
    new ScenarioError(lines(`With no faults, ${why}`, more, 'What happened:', simulation.trace));
  const outcome = simulation.outcomes.find(({ status }) => status !== stage.expected);
  if (outcome) {
    const reason = outcome.status === 'committed' ? '' : ` (${outcome.reason.message})`;
    throw refuse(`the task ends as ${outcome.status}${reason}. If that is meant, set \`expected\` in the scenario.`);
  }

  const writes = simulation.steps.filter(({ state }) => ['applied', 'undone', 'left'].includes(state));
  if (writes.length === 0 && simulation.outcome) throw refuse('the task writes nothing, so there is nothing to sweep.');
  const hidden = writes.find(({ tool }) => !seen.has(tool) && !stage.unseen.includes(tool));
  if (hidden) {
    throw refuse(
      `${hidden.tool} does not change the snapshot, so its faults would go unnoticed. Add its effect to the snapshot, ` +
        'or list it under `unseen`. If it has one, see that the reset also clears the keys that the target remembers.',
    );
  }
  if (differences.length > 0 && standing.length === writes.length) {
    throw refuse(
      'the same writes leave another snapshot the second time. Leave random ids and times out of it, sort its lists, ' +
        'and see that the reset also clears the keys that the target remembers.',
      ...describeDifferences(differences),
    );
  }
  return clean;
}
