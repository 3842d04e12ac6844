export {
  scriptedModel,
  type Scene,
  type Script,
  type ScriptedCall,
  type ScriptedReply,
  type SeenResult,
} from './scripted-model.js';
export type { Fault, FaultKind } from './faults.js';
export type { SweepScenario } from './judge.js';
export type { Operator, Ruling } from './people.js';
export { ScenarioError } from './rehearsal.js';
export type { Simulation, SimulationOptions } from './run.js';
export type { Scenario } from './scenario.js';
export { simulate } from './simulate.js';
export type { Difference } from './state.js';
export { sweep, type SweepOptions, type SweepReport } from './sweep.js';
export { SweepFailed } from './sweep-failed.js';
