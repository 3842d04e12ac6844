import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import * as is from '../activities/definition-schemas.js';
import type { Fault } from './faults.js';
import type { Operator } from './people.js';
import { run, type Simulation, type SimulationOptions } from './run.js';
import { loadScenario, scenarioSchema, type Scenario } from './scenario.js';

export const optionsSchema = z.strictObject({
  faults: z.array(z.custom<Fault>((value) => typeof value === 'string', 'expected a string')).optional(),
  faultRate: z.number().min(0).max(1).optional(),
  seed: z.int().optional(),
  operator: is.callable<Operator>().optional(),
});

/** Runs one task with its real tools on the real engine: in memory, on a virtual clock, with the given faults. */
export async function simulate<Input, Output>(
  scenario: Scenario<Input, Output>,
  options: SimulationOptions = {},
): Promise<Simulation<Output>> {
  const loaded = await loadScenario(is.checkDefinition('The scenario', scenarioSchema, scenario), randomUUID());
  const { simulation, world } = await run(loaded, is.checkDefinition('The set of options', optionsSchema, options));
  world.faults.throwIfAnyMissed();
  return simulation as Simulation<Output>;
}
