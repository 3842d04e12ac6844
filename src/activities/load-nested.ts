import { z } from 'zod';
import type { Policy } from '../core/policy.js';
import type { SagaDefinition } from '../core/saga-definition.js';
import * as is from './definition-schemas.js';
import { DefinitionError } from './errors.js';
import type { LoadedAgent } from './load-agent.js';
import { describeTool, type LoadedTool } from './load-tool.js';
import { NESTED_OPTIONS, type Nested } from './nested-tool.js';
import type { ToolLoader } from './tool-loader.js';

/** What a nested call runs, with the tools that this has. */
export interface Inner {
  agent?: LoadedAgent;
  saga?: SagaDefinition;
  tools: Map<string, LoadedTool & { inner?: Inner }>;
}

interface Place {
  name: string;
  parent: string;
  loader: ToolLoader;
  loadAgent: (agent: unknown) => Promise<LoadedAgent>;
}

/** Loads a tool that is an agent or a saga. The engine runs it, so its `execute` never does. */
export async function loadNested(tool: object, nested: Nested, place: Place): Promise<LoadedTool & { inner: Inner }> {
  const { name, parent, loader } = place;
  const options = Object.fromEntries(Object.entries(tool));
  const allowed = ['description', ...NESTED_OPTIONS, ...('saga' in nested ? ['input'] : [])];
  const stray = Object.keys(options).find((option) => !allowed.includes(option));
  if (stray) throw new DefinitionError(`${describeTool(name, parent)} is nested, and so takes no \`${stray}\`.`);

  let inner: Inner;
  let runs: Policy['nested'];
  if ('saga' in nested) {
    const given = is.checkDefinition(`${describeTool(name, parent)} has \`tools\` that`, is.toolsByName, nested.tools);
    const tools = [...(await loader.load(given, parent))].map(
      ([own, each]) => [own, { ...each, forCode: true }] as const,
    );
    inner = { saga: nested.saga, tools: new Map(tools) };
    runs = { saga: nested.name };
  } else {
    const agent = await place.loadAgent(nested.agent);
    // Providers take only an object for a tool's input.
    const takesText = agent.input instanceof z.ZodString || undefined;
    options.input = takesText ? z.object({ request: agent.input }) : agent.input;
    inner = { agent, tools: agent.tools };
    runs = { plan: agent.plan, takesText };
  }
  const loaded = await loader.loadOne(name, { ...options, effect: 'keep', execute: () => undefined }, parent);
  return { ...loaded, inner, policy: { ...loaded.policy, effect: 'nested', nested: runs } };
}
