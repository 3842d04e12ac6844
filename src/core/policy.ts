import type { AgentPlan } from './agent/plan.js';

export type Effect = 'read' | 'write' | 'irreversible' | 'keep';

/** A nested agent or saga has no effect but those of its own calls. */
export type StepEffect = Effect | 'nested';

/** All times here are in milliseconds. */
export interface Retry {
  attempts: number;
  initialDelay: number;
  maxDelay: number;
}

/** How one direction of a step, forward or compensation, is sent and settled. */
export interface Settling extends Retry {
  timeout: number;
  settlingTime: number;
  /** How long the target remembers a key. Absent if it does not deduplicate. */
  keyRetention?: number;
  repeatable?: true;
  reconcile?: true;
}

/** A task queue of the tool's own, and how long an attempt may wait in it. */
export interface Route {
  taskQueue: string;
  wait: number;
}

/** What the engine needs to know of a tool. It is recorded at the tool's first call in a task, and then fixed. */
export interface Policy {
  effect: StepEffect;
  /** The plan of a nested agent, or the name under which a nested saga is exported. */
  nested?: { plan: AgentPlan; takesText?: true } | { saga: string };
  /** The name under which the same tool first turns up in the agent, or in those nested in it. */
  sameAs?: string;
  /** How long a call waits for a lock. */
  lockWait?: number;
  forward: Settling;
  compensation?: Settling;
  hold?: true;
  /** It reads what it is about to overwrite. */
  capture?: true;
  route?: Route;
  /** A model sees what the tool shows it, and never the output. */
  sealed?: true;
  /** More fields to hide wherever the tool's values are shown. */
  redact?: string[];
  /** These four apply to a model's calls. */
  requires?: string[];
  identity?: string[];
  wording?: string[];
  cache?: true;
}

export const LONGEST_QUICK_READ = 30_000;

/** A read that the engine has no reason to hold back, and that can therefore run where the model's call of it was made. */
export const isQuickRead = ({ effect, route, requires, cache, forward }: Policy): boolean =>
  effect === 'read' && !route && !requires && !cache && forward.timeout <= LONGEST_QUICK_READ;

const LONGEST_RETRY_AFTER = 3600_000;

/** The wait before another try, or undefined if there is to be none. `jitter` is from 0 to 1. */
export function retryDelay(retry: Retry, tries: number, jitter: number, retryAfter = 0): number | undefined {
  if (tries >= retry.attempts || retryAfter > LONGEST_RETRY_AFTER) return undefined;
  const backoff = Math.min(retry.initialDelay * 2 ** (tries - 1), retry.maxDelay);
  return Math.ceil(Math.max(retryAfter, backoff / 2) + (jitter * backoff) / 2);
}
