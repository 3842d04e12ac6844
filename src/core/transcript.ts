import type { Trace } from './entries.js';
import type { Encoded, Json } from './values.js';

/** The one shape in which a model sees the result of any call. */
export interface Shown {
  status: 'success' | 'empty' | 'error';
  message: string;
  result?: Json;
  /** The tool's own check found the result suspicious. */
  warning?: string;
  code?: string;
  details?: Json;
}

export interface CallResult {
  id: string;
  name: string;
  shown: Shown;
}

export type Message =
  | { role: 'user'; text: string; /** It belongs to the open request. */ open?: true }
  /** The engine speaking to the model. */
  | { role: 'notice'; text: string }
  /** A reply of the model's with the results of its calls, which are kept and trimmed together. */
  | { role: 'assistant'; content: Json[]; results?: CallResult[] };

export const QUEUED = {
  status: 'queued',
  message: 'Queued, not sent. It goes out only if the task commits.',
} as const;

export type Queued = typeof QUEUED;

export const NOTICE_PREFIX = '[Backstitch] ';

/** A message from the user, or the user's answer to a request for confirmation. */
export interface Letter {
  id: string;
  text?: string;
  confirm?: { id: string; confirmed: boolean };
  /** The sender's span. */
  trace?: Trace;
}

/** Something that an agent says to its user. */
export interface Said {
  kind: 'final' | 'question' | 'confirm' | 'waiting' | 'rolled_back' | 'partial' | 'handover' | 'refused';
  text: string;
  /** The ids of the messages whose senders were waiting for it. */
  answers: string[];
}

/** What a tool says of its own result. */
export interface Notes {
  /** For the model, in place of the output. */
  summary?: Encoded;
  warning?: string;
  empty?: true;
  entities?: Record<string, string | number>;
}
