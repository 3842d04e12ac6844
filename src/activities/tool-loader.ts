import { messageOf } from '../core/text.js';
import { DefinitionError } from './errors.js';
import { describeTool, loadTool, type LoadedTool } from './load-tool.js';
import type { Log } from './log.js';
import { nestedIn } from './nested-tool.js';

/** Something outside that describes and runs tools, such as an MCP server. */
export interface ToolSource {
  /** Says, once all definitions are loaded, what people should know of it. */
  report(log: Log): void;
  /** Lets go of what it holds open, until it is next used. */
  close(): Promise<void>;
}

/** The property under which a tool carries the part of its definition that has to be asked for. */
export const IMPORTED = Symbol.for('backstitch.imported');

export interface Imported {
  source: ToolSource;
  /** `more` is whatever has been spread over the tool since. */
  definition(more: object): Promise<object>;
}

/** Loads the tools of one worker, and keeps track of where they came from. */
export class ToolLoader {
  private readonly sources = new Set<ToolSource>();

  private readonly routed = new Map<string, unknown>();

  constructor(private readonly log: Log) {}

  /** The tools of an agent, or those that sagas call. */
  async load(tools: Record<string, unknown>, agent?: string): Promise<Map<string, LoadedTool>> {
    const loaded = new Map<string, LoadedTool>();
    for (const [name, tool] of Object.entries(tools)) loaded.set(name, await this.loadOne(name, tool, agent));
    return loaded;
  }

  async loadOne(name: string, tool: unknown, agent?: string): Promise<LoadedTool> {
    if (nestedIn(tool))
      throw new DefinitionError(`${describeTool(name, agent)} is nested, and only an agent can call one that is.`);
    const imported = (Object(tool) as { [IMPORTED]?: Imported })[IMPORTED];
    if (imported) this.sources.add(imported.source);
    const definition = await imported
      ?.definition(Object.fromEntries(Object.entries(tool as object)))
      .catch((cause: unknown) => {
        throw new DefinitionError(`${describeTool(name, agent)} cannot be imported: ${messageOf(cause)}`, { cause });
      });
    const loaded = await loadTool(name, definition ?? tool, agent, this.log);
    loaded.source = imported ?? loaded.forward.execute;
    this.refuseNamesake(loaded, agent);
    return loaded;
  }

  report(): void {
    for (const source of this.sources) source.report(this.log);
  }

  /** The worker of a tool's own task queue knows it by its name alone. */
  private refuseNamesake({ name, source, policy: { route } }: LoadedTool, agent?: string): void {
    if (!route) return;
    const place = `${name} ${route.taskQueue}`;
    if ((this.routed.get(place) ?? source) !== source) {
      throw new DefinitionError(
        `${describeTool(name, agent)} has the name and the task queue of another tool. Rename one.`,
      );
    }
    this.routed.set(place, source);
  }

  async release(): Promise<void> {
    await Promise.all([...this.sources].map((source) => source.close()));
  }
}
