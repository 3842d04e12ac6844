import type { Step } from '../core/step.js';
import { decodeOutcome, type Outcome } from '../core/outcome.js';
import type { Question } from '../core/questions.js';
import { inspect } from '../core/readable.js';
import { viewOf, withValues, type StepView } from '../core/view.js';
import type { Activity } from './execution.js';
import { Faults, type Fault, type FaultOptions } from './faults.js';
import { People, type Operator } from './people.js';
import type { LoadedScenario } from './scenario.js';
import { Server } from './server.js';
import { Timeline } from './timeline.js';
import { simulatedWorker } from './worker.js';
import { SimulatedWorkflow } from './workflow.js';
import type { World } from './world.js';

export interface SimulationOptions extends FaultOptions {
  /** By default one who approves everything, knows what reached each tool, and retries what failed. */
  operator?: Operator;
}

export interface Simulation<Output = unknown> {
  /** Of the last task. Absent if that is stuck on a question which nobody answered. */
  outcome?: Outcome<Output>;
  /** One for each request of a conversation. */
  outcomes: Outcome<Output>[];
  steps: StepView[];
  /** All that were put to a person. */
  questions: Question[];
  /** What the agent said in a conversation. */
  replies: string[];
  /** Those that struck, random ones too. With the seed, they give the same run again. */
  faults: Fault[];
  /** What happened, a line at a time, with the virtual time. */
  trace: string[];
}

export interface Run {
  simulation: Simulation;
  world: World;
  /** The steps that the outcomes say are in place. */
  standing: Step[];
  needlessEscalation?: string;
}

/** Runs a scenario until nothing more can happen. `observe` is asked after each event for more lines of the trace. */
export async function run(
  scenario: LoadedScenario,
  options: SimulationOptions,
  observe?: (step?: string) => Promise<string[]>,
): Promise<Run> {
  const timeline = new Timeline();
  const faults = new Faults(options);
  const trace: string[] = [];
  const world = {
    scenario,
    timeline,
    faults,
    exchanges: [],
    repeats: new Set<string>(),
    firstSent: new Map<string, number>(),
    crashes: 0,
    crash() {
      world.crashes++;
      server.crash();
    },
    signal: (signal) =>
      timeline.after(0, async () => {
        if ('cancel' in signal) await world.note('the task is cancelled');
        await server.send(signal);
      }),
    async note(text, step?: string) {
      const seconds = ((timeline.now - timeline.start) / 1000).toFixed(1).padStart(6);
      trace.push(`${seconds} s  ${text}`);
      if (observe) trace.push(...(await observe(step)).map((line) => `            ${line}`));
    },
  } satisfies World;
  const people = new People(world, options.operator);
  const work = simulatedWorker(world);
  const server: Server<SimulatedWorkflow> = new Server(
    timeline,
    () => new SimulatedWorkflow(scenario, faults),
    ({ name, payload, entries = [] }, reply) => {
      for (const entry of entries) people.see(entry);
      work({ name, request: JSON.parse(payload) as unknown } as Activity, reply);
    },
  );

  timeline.after(0, () => server.send());
  people.sendNextMessage();
  await timeline.run();

  const ledgers = server.workflow.tasks.map(({ ledger }) => ledger);
  const outcomes = ledgers.flatMap(({ outcome }) => (outcome ? [decodeOutcome(outcome)] : []));
  const standing = ledgers.flatMap(({ outcome, steps }) =>
    steps.filter(({ key, state }) =>
      outcome?.status === 'committed'
        ? state === 'applied'
        : outcome && [...outcome.kept, ...outcome.leftovers].some((listed) => listed.key === key),
    ),
  );
  const simulation = {
    outcome: outcomes[ledgers.length - 1],
    outcomes,
    steps: ledgers.flatMap(({ steps }) => steps.map((step) => withValues(viewOf(step), inspect))),
    questions: people.questions,
    replies: people.replies,
    faults: faults.struck,
    trace,
  };
  return { simulation, world, standing, needlessEscalation: people.needlessEscalation };
}
