import { z } from 'zod';
import type { AttemptRequest } from '../core/ports.js';
import { MAX_LABELS } from '../protocol/search.js';
import type { Agent } from './agent.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import { loadAgent, type LoadedAgent } from './load-agent.js';
import type { LoadedTool } from './load-tool.js';
import type { Log } from './log.js';
import { ToolLoader } from './tool-loader.js';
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
    private readonly loader: ToolLoader,
  ) {}

  /** Checks every definition. */
  static async load(definitions: Definitions, log: Log): Promise<Registry> {
    const { agents, tools, context, labels } = is.checkDefinition(
      'The set of definitions',
      definitionsSchema,
      definitions,
    );
    const loader = new ToolLoader(log);
    try {
      const byName = new Map<string, LoadedAgent>();
      for (const definition of agents) {
        const agent = await loadAgent(definition, loader);
        if (byName.has(agent.name)) throw new DefinitionError(`Two agents are named "${agent.name}".`);
        byName.set(agent.name, agent);
      }
      const registry = new Registry(byName, await loader.load(tools), context, labels, loader);
      loader.report();
      return registry;
    } finally {
      // The worker may yet fail to start, and a server's process would then keep this one alive.
      await loader.release();
    }
  }

  toolsOf(agent: string | undefined): Map<string, LoadedTool> {
    return agent === undefined ? this.sagaTools : (this.agents.get(agent)?.tools ?? new Map<string, LoadedTool>());
  }

  /** The worker of a tool's own task queue needs only the tool, and not the agents that have it. */
  toolFor({ agent, tool, route }: AttemptRequest): LoadedTool | undefined {
    const alone = this.sagaTools.get(tool);
    return (
      this.toolsOf(agent).get(tool) ?? (route && route.taskQueue === alone?.policy.route?.taskQueue ? alone : undefined)
    );
  }

  routesTo(taskQueue: string): boolean {
    return [...this.sagaTools.values()].some(({ policy }) => policy.route?.taskQueue === taskQueue);
  }

  /** Closes the connections that its tools hold open. */
  release(): Promise<void> {
    return this.loader.release();
  }
}
