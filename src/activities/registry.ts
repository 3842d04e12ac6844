import { z } from 'zod';
import { isRecord } from '../core/values.js';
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
}

const definitionsSchema = z.object({
  agents: z.array(z.unknown()).default([]),
  tools: z.custom<Record<string, unknown>>(isRecord, 'expected an object of tools by name').default({}),
  context: is.zodSchema.optional(),
});

/** The agents and tools of one worker. Making it checks every definition. */
export class Registry {
  readonly agents = new Map<string, LoadedAgent>();
  readonly context?: z.ZodType;
  private readonly sagaTools: Map<string, LoadedTool>;

  constructor(definitions: Definitions) {
    const { agents, tools, context } = is.checkDefinition('The set of definitions', definitionsSchema, definitions);
    for (const agent of agents.map(loadAgent)) {
      if (this.agents.has(agent.name)) throw new DefinitionError(`Two agents are named "${agent.name}".`);
      this.agents.set(agent.name, agent);
    }
    this.sagaTools = loadTools(tools);
    this.context = context;
  }

  toolsOf(agent: string | undefined): Map<string, LoadedTool> {
    return agent === undefined ? this.sagaTools : (this.agents.get(agent)?.tools ?? new Map<string, LoadedTool>());
  }
}
