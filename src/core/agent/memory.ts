import type { Message } from '../transcript.js';

/** What an agent remembers. It is plain JSON of bounded size, since it is carried over continue-as-new. */
export interface Memory {
  transcript: Message[];
  /** Stands at the head of the prompt in place of the turns that were trimmed. */
  digest?: string;
  /** The groups of tools that the model has opened. */
  groups: string[];
  /** The full text of long results, by reference, newest last. */
  pages: [ref: string, text: string][];
  pagesMade: number;
  /** Newest last. Those of the open request have the step that declared them. */
  entities: { name: string; value: string | number; step?: number }[];
  /** The reads that have succeeded, and the other tools that did so in a request that has ended. */
  succeeded: string[];
  /** The latest writes that stand from requests that have ended. */
  earlierWrites: { hashes: string[]; label: string }[];
  request: RequestMemory;
}

/** The part that starts afresh with each request. */
interface RequestMemory {
  used: { turns: number; calls: number; tokens: number };
  warned: string[];
  /** Hashes of the latest calls with their results. */
  recent: { hash: number; read: boolean }[];
  staleTurns: number;
  /** The latest calls, for the record of a tripped breaker. */
  chain: string[];
  /** Calls other than reads that did not go through, and have not been made good. */
  unanswered: { tool: string; subject?: string }[];
  /** For each tool, how many turns in a row have had an invalid call of it. */
  invalid: [tool: string, turns: number][];
  /** Calls that were refused as repeats, and whether the model has since confirmed them. */
  repeats: { tool: string; hash: string; confirmed?: true }[];
  remindedAt?: number;
}

export const newRequestMemory = (): RequestMemory => ({
  used: { turns: 0, calls: 0, tokens: 0 },
  warned: [],
  recent: [],
  staleTurns: 0,
  chain: [],
  unanswered: [],
  invalid: [],
  repeats: [],
});

export const newMemory = (transcript: Message[]): Memory => ({
  transcript,
  groups: [],
  pages: [],
  pagesMade: 0,
  entities: [],
  succeeded: [],
  earlierWrites: [],
  request: newRequestMemory(),
});

export function addOnce<T>(list: T[], item: T): void {
  if (!list.includes(item)) list.push(item);
}

export function keepLast(list: unknown[], count: number): void {
  list.splice(0, list.length - count);
}
