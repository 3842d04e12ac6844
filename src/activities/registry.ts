import { z } from 'zod';
import type { AttemptRequest, Position } from '../core/ports.js';
import { ownName } from '../core/scope.js';
import { MAX_LABELS } from '../protocol/search.js';
import type { Agent } from './agent.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import { loadAgent, type LoadedAgent } from './load-agent.js';
import type { Inner } from './load-nested.js';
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
  private readonly flattened = new Map<string, Inner['tools']>();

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
        noteSameTools(flatten(agent.tools));
      }
      const registry = new Registry(byName, await loader.load(tools), context, labels, loader);
      loader.report();
      return registry;
    } finally {
      // The worker may yet fail to start, and a server's process would then keep this one alive.
      await loader.release();
    }
  }

  /** By their names in a ledger, with those of nested agents and sagas. */
  toolsOf(agent: string | undefined): Inner['tools'] {
    if (agent === undefined) return this.sagaTools;
    const tools = this.flattened.get(agent) ?? new Map(flatten(this.agents.get(agent)?.tools));
    if (tools.size > 0) this.flattened.set(agent, tools);
    return tools;
  }

  /** The agents under which a call is made, outermost first, and the tools that its maker has. */
  placeOf({ began, within }: Pick<Position, 'began' | 'within'>): {
    agents: LoadedAgent[];
    tools: Map<string, LoadedTool>;
  } {
    if (!began.agent) return { agents: [], tools: this.sagaTools };
    const root = this.agents.get(began.name);
    if (!root) throw new Error(`The worker has no agent "${began.name}". Deploy one that has.`);
    const agents = [root];
    let tools: Inner['tools'] = root.tools;
    for (const name of within?.tool.split('.') ?? []) {
      const inner: Inner | undefined = tools.get(name)?.inner;
      if (!inner)
        throw new Error(`The worker's agent "${began.name}" has no nested "${within?.tool}". Deploy one that has.`);
      if (inner.agent) agents.push(inner.agent);
      tools = inner.tools;
    }
    return { agents, tools };
  }

  /** The names under which nested sagas have to be exported. */
  get nestedSagas(): string[] {
    const runs = [...this.agents.keys()]
      .flatMap((agent) => [...this.toolsOf(agent).values()])
      .map(({ policy }) => policy.nested);
    return runs.flatMap((nested) => (nested && 'saga' in nested ? [nested.saga] : []));
  }

  /** The worker of a tool's own task queue needs only the tool, and not the agents that have it. */
  toolFor({ agent, tool, route }: AttemptRequest): LoadedTool | undefined {
    const alone = this.sagaTools.get(ownName(tool));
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

function flatten(tools: Inner['tools'] | undefined, prefix = ''): [string, LoadedTool][] {
  return [...(tools ?? [])].flatMap(([name, tool]) => [
    [prefix + name, tool],
    ...flatten(tool.inner?.tools, `${prefix}${name}.`),
  ]);
}

/** So that a write is a repeat also when a nested agent makes it again. */
function noteSameTools(tools: [string, LoadedTool][]): void {
  const byOwnName = new Map<string, [string, LoadedTool][]>();
  for (const [name, tool] of tools) {
    const namesakes = byOwnName.get(tool.name) ?? [];
    tool.policy.sameAs = namesakes.find(([, other]) => other.source === tool.source)?.[0];
    byOwnName.set(tool.name, [...namesakes, [name, tool]]);
  }
}
