import { z } from 'zod';
import * as is from '../activities/definition-schemas.js';
import { messageOf } from '../core/text.js';
import type { Json } from '../core/values.js';
import { applyOutcome, dueKeys, LAST_RESORTS, METHODS } from './reference.js';
import { run, type Run, type Simulation, type SimulationOptions } from './run.js';
import { loadScenario, scenarioSchema, type LoadedScenario, type Scenario } from './scenario.js';
import { isScripted } from './scripted-model.js';
import { differences, show, stateOf, type Difference } from './state.js';

/** A scenario on a target that has just been set up. */
export type SweepScenario<Input = unknown, Output = unknown, State = unknown> = Scenario<Input, Output> & {
  /** All that matters of the target, such that a write and its compensation together leave it as it was. */
  snapshot: () => State;
  /** A rule of your own that has to hold after every run. It throws, or returns false, if it does not. */
  check?: (state: NoInfer<Awaited<State>>, run: Simulation<NoInfer<Output>>) => unknown;
  /** How it ends with no faults. By default `committed`. */
  expected?: 'committed' | 'rolled_back' | 'partial';
  /** Tools, or steps such as `setStatus#2`, whose writes are known not to change the snapshot. */
  unseen?: string[];
  /** Runs after each run. */
  teardown?: () => unknown;
};

const schema = scenarioSchema.extend({
  snapshot: is.callable<() => unknown>(),
  check: is.callable<(state: unknown, run: Simulation) => unknown>().optional(),
  expected: z.enum(['committed', 'rolled_back', 'partial']).default('committed'),
  unseen: z.array(z.string()).default([]),
  teardown: is.callable<() => unknown>().optional(),
});

type Stage = z.output<typeof schema>;

interface Observed extends Run {
  stage: Stage;
  before: Json;
  after: Json;
  /** What `check` said against the run. */
  objection?: string;
  /** In a close look: the steps whose writes changed the snapshot. */
  seen: Set<string>;
}

export interface Verdict extends Observed {
  /** Absent if the run is sound. */
  failure?: string;
  differences: Difference[];
}

/** Runs a scenario on fresh targets, and holds each outcome against what the target then shows. */
export class Judge {
  /** A run with no faults in which nothing was undone. */
  private clean?: Observed;
  /** The states that lists of standing steps have been seen to leave. */
  private readonly references = new Map<string, Json>();

  constructor(private readonly setUp: () => unknown) {}

  async judgeClean(options: SimulationOptions): Promise<Verdict> {
    const observed = await this.observe(options, true);
    if (!observed.world.exchanges.some(({ request }) => request.undo)) this.clean = observed;
    return this.verdictOn(observed);
  }

  /** A close look takes a snapshot after each event, and adds the changes to the trace. */
  async judge(options: SimulationOptions, closeLook = false): Promise<Verdict> {
    return this.verdictOn(await this.observe(options, closeLook));
  }

  private observe(options: SimulationOptions, closeLook: boolean): Promise<Observed> {
    return this.onFreshTarget(async (scenario, stage) => {
      const seen = new Set<string>();
      const before = stateOf(await stage.snapshot());
      let latest = before;
      const changes = async (step?: string) => {
        const found = differences(latest, (latest = stateOf(await stage.snapshot())));
        if (step && found.length > 0) seen.add(step);
        return found.map(({ path, expected, found }) => `${path}: ${show(expected)} → ${show(found)}`);
      };
      const ran = await run(scenario, options, closeLook ? changes : undefined);
      const snapshot = await stage.snapshot();
      return {
        ...ran,
        stage,
        seen,
        before,
        after: stateOf(snapshot),
        objection: await objectionOf(stage, snapshot, ran),
      };
    });
  }

  private async verdictOn(observed: Observed): Promise<Verdict> {
    const verdict = (failure?: string, found: Difference[] = []) => ({ ...observed, failure, differences: found });
    const { outcome, questions } = observed.simulation;
    if (!outcome) {
      const last = questions.at(-1);
      const cause = last?.problem ? ` The last error was: ${last.problem.message}` : '';
      return verdict(`The task stays stuck with no fault to blame. ${last?.message ?? ''}${cause}`);
    }

    let first: Difference[] | undefined;
    for await (const reference of this.referencesFor(observed)) {
      const found = differences(reference, observed.after);
      if (found.length === 0) return verdict(observed.needlessEscalation ?? observed.objection);
      first ??= found;
    }
    const ended = `The task ended as ${outcome.status}, but`;
    if (!first) return verdict(`${ended} a fresh target refuses the steps that it says stand. Do its ids restart?`);
    const stand = dueKeys(observed).length > 0;
    const should = stand ? 'as the steps that stand would leave it, made once each' : 'as it was before';
    return verdict(`${ended} the target is not ${should}.`, first);
  }

  /** The states that the outcome can mean, the cheapest first. */
  private async *referencesFor(observed: Observed): AsyncGenerator<Json, void, void> {
    const due = dueKeys(observed).join();
    if (!due) return yield observed.before;
    if (this.clean && toolsDue(this.clean) === toolsDue(observed)) yield this.clean.after;
    const known = this.references.get(due);
    if (known !== undefined) yield known;

    for (const methods of [METHODS, LAST_RESORTS]) {
      let accepted = false;
      for (const method of methods) {
        const state = await this.onFreshTarget(async (scenario, stage) =>
          (await applyOutcome(observed, scenario, method)) ? stateOf(await stage.snapshot()) : undefined,
        );
        if (state === undefined) continue;
        accepted = true;
        if (!method.withUndone) this.references.set(due, state);
        yield state;
      }
      if (accepted) return;
    }
  }

  private async onFreshTarget<T>(action: (scenario: LoadedScenario, stage: Stage) => Promise<T>): Promise<T> {
    const stage = is.checkDefinition('The scenario', schema, await this.setUp());
    try {
      // One id for all runs, so that their keys are the same and a schedule gives the same run again.
      const scenario = await loadScenario(stage, 'sweep');
      if (!stage.model && !agentsOf(scenario).every(({ model, variants }) => isScripted(model) && !variants)) {
        throw new TypeError(
          "A sweep would call the agent's own model thousands of times. Give the scenario a scripted `model`.",
        );
      }
      return await action(scenario, stage);
    } finally {
      await stage.teardown?.();
    }
  }
}

function agentsOf({ host: { registry }, name }: LoadedScenario) {
  const nested = [...registry.toolsOf(name).values()].map(({ inner }) => inner?.agent);
  return [registry.agents.get(name), ...nested].filter((agent) => agent !== undefined);
}

function toolsDue(ran: Run): string {
  const due = dueKeys(ran);
  return ran.standing
    .flatMap(({ key, tool }) => (due.includes(key) ? [tool] : []))
    .sort()
    .join();
}

async function objectionOf({ check }: Stage, snapshot: unknown, { simulation }: Run): Promise<string | undefined> {
  const ended = `The task ended as ${simulation.outcome?.status}, and \`check\``;
  try {
    const holds = await check?.(snapshot, simulation);
    return holds === undefined || holds ? undefined : `${ended} returned ${JSON.stringify(holds)}.`;
  } catch (error) {
    return `${ended} threw: ${messageOf(error)}`;
  }
}
