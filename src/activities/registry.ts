import { z } from 'zod';
import { MAX_LABELS } from '../protocol/search.js';
import type { Agent } from './agent.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import { loadAgent, type LoadedAgent } from './load-agent.js';
import { loadTools, type LoadedTool } from './load-tool.js';
import type { Tool } from './tool.js';

export interface Definitions {
  agents?: Agent[];
  /** The tools that sagas call. An agent brings its own. */
  tools?: Record<string, Tool>;
  /** If given, a task whose context fails it is refused before anything is written. */
  context?: z.ZodType;
  /** Fields of the context, such as `tenant`, by which tasks can be listed. No payload codec encrypts their values. */
  labels?: string[];
}

const definitionsSchema = z.object({
  agents: z.array(z.unknown()).default([]),
  tools: is.toolsByName.default({}),
  context: is.zodSchema.optional(),
  labels: z.array(is.name).max(MAX_LABELS).default([]),
});

/** The agents and tools of one worker. */
export class Registry {
  private constructor(
    readonly agents: Map<string, LoadedAgent>,
    private readonly sagaTools: Map<string, LoadedTool>,
    readonly context: z.ZodType | undefined,
    readonly labels: string[],
  ) {}

  /** Checks every definition. */
  static async load(definitions: Definitions): Promise<Registry> {
    const { agents, tools, context, labels } = is.checkDefinition(
      'The set of definitions',
      definitionsSchema,
      definitions,
    );
    const byName = new Map<string, LoadedAgent>();
    for (const definition of agents) {
      const agent = await loadAgent(definition);
      if (byName.has(agent.name)) throw new DefinitionError(`Two agents are named "${agent.name}".`);
      byName.set(agent.name, agent);
    }
    return new Registry(byName, await loadTools(tools), context, labels);
  }

  toolsOf(agent: string | undefined): Map<string, LoadedTool> {
    return agent === undefined ? this.sagaTools : (this.agents.get(agent)?.tools ?? new Map<string, LoadedTool>());
  }
}
