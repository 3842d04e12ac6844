import type { LanguageModel } from 'ai';
import { z } from 'zod';
import type { Agent } from '../activities/agent.js';
import * as is from '../activities/definition-schemas.js';
import { NO_LOG } from '../activities/log.js';
import type { Host } from '../activities/host.js';
import { Registry } from '../activities/registry.js';
import type { Tool } from '../activities/tool.js';
import { millisecondsOf, type Duration } from '../core/duration.js';
import { SAGA, type SagaDefinition } from '../core/saga-definition.js';
import type { TaskTypes, WithContext } from '../core/types.js';
import { encode, type Encoded } from '../core/values.js';
import { isScripted } from './scripted-model.js';

interface OfAgent<Input, Output> {
  agent: Agent<string, Input, Output>;
  /** In place of the agent's own, and of those of nested agents that are not scripted. */
  model?: LanguageModel;
  /** In place of `input`: a conversation, in which each message is sent once the one before has its reply. */
  messages?: string[];
}

interface OfSaga<Input, Output> {
  saga: TaskTypes<Input, Output>;
  tools: Record<string, Tool>;
}

/** One task to run: an agent or a saga, and what it is started with. */
export type Scenario<Input = unknown, Output = unknown> = (OfAgent<Input, Output> | OfSaga<Input, Output>) &
  WithContext & {
    input?: NoInfer<Input>;
    /** The task's id, from which its keys are made. */
    id?: string;
    deadline?: Duration;
  };

export interface LoadedScenario {
  id: string;
  name: string;
  host: Host;
  saga?: SagaDefinition;
  input: Encoded;
  context: Encoded;
  messages?: string[];
  deadline?: number;
}

export const scenarioSchema = z.strictObject({
  agent: z.custom<Agent>((value) => typeof value === 'object' && value, 'expected an agent').optional(),
  model: z.custom<LanguageModel>().optional(),
  messages: z.array(z.string().regex(/\S/, 'expected some text')).min(1).optional(),
  saga: z
    .custom<Record<symbol, SagaDefinition>>((value) => SAGA in Object(value), 'expected a saga from defineSaga')
    .optional(),
  tools: z.custom<Record<string, Tool>>().optional(),
  input: z.unknown().optional(),
  context: z.unknown().optional(),
  id: z.string().min(1).optional(),
  deadline: is.positiveDuration.optional(),
});

type Checked = z.output<typeof scenarioSchema>;

function contradictionIn({ agent, saga, tools, model, messages, input }: Checked): string | undefined {
  if (!agent === !saga) return 'it needs either `agent` or `saga`';
  if (!saga !== !tools) return '`saga` and `tools` go together; an agent brings its own tools';
  if (saga && (model || messages)) return '`model` and `messages` go only with `agent`';
  return messages && input !== undefined ? 'it has both `input` and `messages`' : undefined;
}

/** Checking definitions takes longer than a run, and a sweep has thousands of runs. */
const registries = new WeakMap<object, Promise<Registry>>();

export async function loadScenario(scenario: Checked, defaultId: string): Promise<LoadedScenario> {
  const contradiction = contradictionIn(scenario);
  if (contradiction) throw new TypeError(`The scenario is not valid: ${contradiction}.`);
  const { agent, tools = {}, model, messages, id = defaultId } = scenario;
  const saga = scenario.saga?.[SAGA];

  const modelFor: Host['modelFor'] = (own, isNested) => (isNested && isScripted(own.model) ? undefined : model);
  const definitions = agent ?? tools;
  const registry = registries.get(definitions) ?? Registry.load(agent ? { agents: [agent] } : { tools }, NO_LOG);
  registries.set(definitions, registry);
  return {
    ...{
      id,
      saga,
      messages,
      name: agent?.name ?? 'the saga',
      host: { registry: await registry, log: NO_LOG, modelFor },
    },
    input: encode(scenario.input),
    context: encode(scenario.context),
    deadline: scenario.deadline ?? millisecondsOf(saga?.deadline),
  };
}
