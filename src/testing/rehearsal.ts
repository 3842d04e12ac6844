import type { StepView } from '../core/view.js';
import type { Judge, Verdict } from './judge.js';
import type { SimulationOptions } from './run.js';
import { differences } from './state.js';
import { describeDifferences, lines } from './sweep-failed.js';
import { isRead, landed } from './world.js';

/** A scenario that a sweep could learn nothing from, or nothing true. */
export class ScenarioError extends Error {
  override readonly name = 'ScenarioError';
}

const CLEAR_THE_KEYS = 'see that the reset also clears the keys that the target remembers, or backstitch_barrier';

function refusal({ simulation: { faults, trace } }: Verdict, why: string, more: string[] = []) {
  return new ScenarioError(lines(`With ${faults.join(' and ') || 'no faults'}, ${why}`, more, 'What happened:', trace));
}

/** Makes sure that a sweep of the scenario cannot pass for nothing. */
export class Rehearsal {
  /** The steps whose writes are known to show in the snapshot. */
  private readonly visible = new Set<string>();

  constructor(
    private readonly judge: Judge,
    private readonly options: SimulationOptions,
  ) {}

  /** Runs the scenario twice with no faults. */
  async cleanRun(): Promise<Verdict> {
    const clean = await this.judge.judgeClean(this.options);
    const { outcome, outcomes, steps } = clean.simulation;
    const unexpected = outcomes.find(({ status }) => status !== clean.stage.expected);
    if (unexpected) {
      const reason = unexpected.status === 'committed' ? '' : ` (${unexpected.reason.message})`;
      throw refusal(clean, `the task ends as ${unexpected.status}${reason}. If that is meant, set \`expected\`.`);
    }
    if (outcome && writesOf(clean).length === 0) throw refusal(clean, 'the task writes nothing to sweep.');
    const isInvalid = ({ problem }: StepView) => problem?.kind === 'invalid';
    const neverRan = steps.find((step) => steps.filter(({ tool }) => tool === step.tool).every(isInvalid));
    if (neverRan) throw refusal(clean, `${neverRan.tool} never runs: ${neverRan.problem?.message}`);

    const again = await this.judge.judge(this.options);
    const drift = differences(clean.before, again.before);
    if (drift.length > 0) {
      const advice =
        'Reset it in the function that makes the scenario, and leave random ids and times out of the snapshot.';
      throw new ScenarioError(
        lines(`The target does not start out the same each time. ${advice}`, describeDifferences(drift)),
      );
    }
    const spread = differences(clean.after, again.after);
    if (spread.length > 0) {
      const advice = `Leave random ids and times out of it, sort its lists, and ${CLEAR_THE_KEYS}.`;
      throw refusal(again, `a second run leaves another snapshot. ${advice}`, describeDifferences(spread));
    }
    await this.checkVisibility(clean);
    return clean;
  }

  /** Takes a close look at the first run that makes each write, which for a fallback is one with faults. */
  async checkVisibility(verdict: Verdict): Promise<void> {
    const { unseen } = verdict.stage;
    const unchecked = ({ name, tool }: { name: string; tool: string }) =>
      !this.visible.has(name) && !unseen.includes(name) && !unseen.includes(tool);
    if (!writesOf(verdict).some(unchecked)) return;

    const { struck: faults, seed } = verdict.world.faults;
    const closeLook = await this.judge.judge({ ...this.options, faults, seed }, true);
    for (const name of closeLook.seen) this.visible.add(name);
    const hidden = writesOf(closeLook).find(unchecked);
    if (!hidden) return;
    throw refusal(
      closeLook,
      `${hidden.name} does not change the snapshot, so its faults would go unnoticed. If it should, the tool takes it ` +
        `for a repeat or the snapshot misses it; also ${CLEAR_THE_KEYS}. If it should not, list it under \`unseen\`.`,
    );
  }
}

function writesOf({ world: { exchanges, faults, scenario } }: Verdict) {
  return exchanges
    .filter((exchange) => landed(exchange) && !exchange.request.undo && !isRead(scenario, exchange.request))
    .map(({ request }) => ({ name: faults.nameOf(request), tool: request.tool }));
}
