import { z } from 'zod';
import * as is from '../activities/definition-schemas.js';
import { messageOf } from '../core/text.js';
import type { Json } from '../core/values.js';
import { applyOutcome, dueKeys } from './reference.js';
import { run, type Run, type Simulation, type SimulationOptions } from './run.js';
import { loadScenario, scenarioSchema, type LoadedScenario, type Scenario } from './scenario.js';
import { differences, show, stateOf, type Difference } from './state.js';

/** A scenario on a target that has just been set up. */
export type SweepScenario<Input = unknown, Output = unknown, State = unknown> = Scenario<Input, Output> & {
  /** All that matters of the target, such that a write and its compensation together leave it as it was. */
  snapshot: () => State;
  /** A rule of your own that has to hold after every run. It throws, or returns false, if it does not. */
  check?: (state: NoInfer<Awaited<State>>, run: Simulation<NoInfer<Output>>) => unknown;
  /** How it ends with no faults. By default `committed`. */
  expected?: 'committed' | 'rolled_back' | 'partial';
  /** Tools whose writes are known not to change the snapshot. */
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

export type Stage = z.output<typeof schema>;

export interface Verdict extends Run {
  stage: Stage;
  /** Absent if the run is sound. */
  failure?: string;
  differences: Difference[];
  /** In a close look: the tools whose calls changed the snapshot. */
  seen: Set<string>;
}

/** Runs a scenario on fresh targets, and holds each outcome against what the target then shows. */
export class Judge {
  /** The state that each list of standing steps should leave. */
  private readonly references = new Map<string, Json | undefined>();

  constructor(private readonly setUp: () => unknown) {}

  /** A close look takes a snapshot after each event, and adds the changes to the trace. */
  async judge(options: SimulationOptions, closeLook = false): Promise<Verdict> {
    const seen = new Set<string>();
    const { before, after, objection, ...ran } = await this.onFreshTarget(async (scenario, stage) => {
      const before = stateOf(await stage.snapshot());
      let latest = before;
      const observe = async (tool?: string) => {
        const changes = differences(latest, (latest = stateOf(await stage.snapshot())));
        if (tool && changes.length > 0) seen.add(tool);
        return changes.map(({ path, expected, found }) => `${path}: ${show(expected)} → ${show(found)}`);
      };
      const ran = await run(scenario, options, closeLook ? observe : undefined);
      const snapshot = await stage.snapshot();
      return { ...ran, stage, before, after: stateOf(snapshot), objection: await objectionOf(stage, snapshot, ran) };
    });

    const verdict = (failure?: string, found: Difference[] = []) => ({ ...ran, seen, failure, differences: found });
    const { outcome, questions } = ran.simulation;
    if (!outcome) {
      const last = questions.at(-1);
      const cause = last?.problem ? ` The last error was: ${last.problem.message}` : '';
      return verdict(`The task stays stuck with no fault to blame. ${last?.message ?? ''}${cause}`);
    }
    const due = dueKeys(ran);
    const expected = due.length === 0 ? before : await this.referenceFor(ran, due.join());
    if (expected === undefined) {
      return verdict(`The task ended as ${outcome.status}, but a fresh target refuses the steps that it says stand.`);
    }
    const found = differences(expected, after);
    if (found.length === 0) return verdict(objection);
    const should = due.length === 0 ? 'as it was before' : 'as the steps that stand would leave it, made once each';
    return verdict(`The task ended as ${outcome.status}, but the target is not ${should}.`, found);
  }

  /** How two targets differ before anything has run on them. */
  async differencesAtStart(use: () => Promise<unknown>): Promise<Difference[]> {
    const start = () => this.onFreshTarget(async (_, stage) => stateOf(await stage.snapshot()));
    const first = await start();
    await use();
    return differences(first, await start());
  }

  private async referenceFor(ran: Run, id: string): Promise<Json | undefined> {
    const state = (withUndone: boolean) =>
      this.onFreshTarget(async (scenario, stage) =>
        (await applyOutcome(ran, scenario, withUndone)) ? stateOf(await stage.snapshot()) : undefined,
      );
    if (!this.references.has(id)) this.references.set(id, await state(false));
    const reference = this.references.get(id);
    return reference === undefined ? state(true) : reference;
  }

  private async onFreshTarget<T>(action: (scenario: LoadedScenario, stage: Stage) => Promise<T>): Promise<T> {
    const stage = is.checkDefinition('The scenario', schema, await this.setUp());
    try {
      // One id for all runs, so that their keys are the same and a schedule gives the same run again.
      return await action(await loadScenario(stage, 'sweep'), stage);
    } finally {
      await stage.teardown?.();
    }
  }
}

async function objectionOf({ check }: Stage, snapshot: unknown, { simulation }: Run): Promise<string | undefined> {
  const ended = `The task ended as ${simulation.outcome?.status}, and \`check\``;
  try {
    return (await check?.(snapshot, simulation)) === false ? `${ended} returned false.` : undefined;
  } catch (error) {
    return `${ended} threw: ${messageOf(error)}`;
  }
}
