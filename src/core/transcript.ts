import type { Problem } from './entries.js';
import type { Encoded, Json } from './values.js';

/** What the caller of a step, saga code or a model, is told. */
export type StepResult =
  | { status: 'done'; output: Encoded }
  | { status: 'queued' }
  | { status: 'failed'; problem: Problem }
  | { status: 'unsent'; why: string };

export interface CallResult {
  id: string;
  name: string;
  result: StepResult;
}

export type Message =
  | { role: 'user'; input: Encoded }
  /** The engine speaking to the model. */
  | { role: 'notice'; text: string }
  | { role: 'assistant'; content: Json[] }
  | { role: 'tool'; results: CallResult[] };

export const QUEUED = { status: 'queued', message: 'Queued, not sent. It goes out only if the task commits.' } as const;

export type Queued = typeof QUEUED;

export const NOTICE_PREFIX = '[Backstitch] ';
