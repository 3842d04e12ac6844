import type { LanguageModel } from 'ai';
import type { Answer, Began } from '../core/entries.js';
import type { AttemptRequest } from '../core/ports.js';
import type { Encoded } from '../core/values.js';
import type { LoadedAgent } from './load-agent.js';
import type { Log } from './log.js';
import type { Registry } from './registry.js';

export interface Meters {
  onAttempt(request: AttemptRequest, answer: Answer, isRead: boolean, milliseconds: number): void;
  onModelCall(began: Began, tool: string, validity: 'valid' | 'mended' | 'invalid'): void;
}

/** What the activities get from whatever runs them: a worker, or the test kit. */
export interface Host {
  registry: Registry;
  log: Log;
  /** In place of an agent's own, unless it returns nothing. */
  modelFor?: (agent: LoadedAgent, isNested: boolean) => LanguageModel | undefined;
  meters?: Meters;
  /** Whether the namespace has Backstitch's search attributes. */
  indexed?: () => Promise<boolean>;
  /** Whether a value that is too large for history would go to external storage. */
  offloads?: (value: Encoded) => boolean;
}
