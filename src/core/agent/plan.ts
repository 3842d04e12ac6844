import type { Retry } from '../policy.js';
import type { Said } from '../transcript.js';

/** The replies that the engine gives for an agent, when the model cannot. */
export type Fallbacks = Record<Exclude<Said['kind'], 'final' | 'question'>, string>;

/** What the loop needs of an agent's definition, fixed when a task begins. */
export interface AgentPlan {
  limits: { turns: number; calls: number; tokens: number };
  /** In characters. */
  transcriptBudget: number;
  resultBudget: number;
  idleTimeout: number;
  modelRetry: Retry;
  /** Only those that differ from the defaults. */
  fallbacks?: Partial<Fallbacks>;
  verify?: true;
  onOutcome?: true;
  /** Only `finish` can give the output. */
  typedOutput?: true;
}

export const DEFAULT_FALLBACKS: Fallbacks = {
  confirm: 'Please confirm before I go on.',
  waiting: 'This is waiting for a member of our team, and is not finished yet.',
  rolled_back: 'I could not complete this, so I have undone the changes that I made for it.',
  partial: 'I could not complete all of this. Some changes remain, and our team knows of them.',
  handover: 'I am passing this on to a member of our team.',
  refused: 'I could not take that message. Please send it again in a moment.',
};
