import type { Answer } from '../core/entries.js';
import type { AttemptRequest } from '../core/ports.js';
import type { Signal } from './execution.js';
import type { Faults } from './faults.js';
import type { LoadedScenario } from './scenario.js';
import type { Timeline } from './timeline.js';

/** One attempt or look-up, and what really came of it, whatever the engine heard. */
export interface Exchange {
  request: AttemptRequest;
  /** Absent if it never reached the tool. */
  answer?: Answer;
}

/** What the parts of one simulated run share. */
export interface World {
  readonly scenario: LoadedScenario;
  readonly timeline: Timeline;
  readonly faults: Faults;
  /** In the order in which they reached the tool, or failed to. */
  readonly exchanges: Exchange[];
  /** The keys of the steps that the model was made to repeat. */
  readonly repeats: Set<string>;
  /** When each call and compensation was first sent, by the machine's clock, which is the one that tools see. */
  readonly firstSent: Map<string, number>;
  /** How many workers have died. */
  readonly crashes: number;
  crash(): void;
  signal(signal: Signal): void;
  /** Adds a line to the trace, and says which step's write has just run, if any. */
  note(text: string, step?: string): Promise<void>;
}

export const landed = ({ request, answer }: Exchange): boolean => !request.lookUp && answer?.kind === 'returned';

export const isRead = ({ host }: LoadedScenario, { agent, tool }: AttemptRequest): boolean =>
  host.registry.toolsOf(agent).get(tool)?.policy.effect === 'read';
