import { v5 } from 'uuid';
import { canonical } from './readable.js';
import type { Encoded } from './values.js';

const BACKSTITCH = 'b0b5c1de-6a5e-4c0b-9d52-5f3b1c7e8a41';

/** What sets one task apart from every other, however often ids and workflows are reused. */
export interface Origin {
  namespace: string;
  workflowId: string;
  /** The run in which the task began. */
  runId: string;
  /** Which task of that run it is, from 1. */
  ordinal: number;
}

export function stepKey(origin: Origin, step: number, tool: string, input: Encoded): string {
  const { namespace, workflowId, runId, ordinal } = origin;
  return v5(JSON.stringify([namespace, workflowId, runId, ordinal, step, tool, canonical(input)]), BACKSTITCH);
}

export const compensationKey = (forwardKey: string): string => v5('compensate', forwardKey);

/** For a request that goes with a step and is not its write, whose place it would otherwise take at the target. */
export const derivedKey = (key: string, purpose: string): string => v5(JSON.stringify([key, purpose]), BACKSTITCH);

/** Names a task apart from the workflow that holds it. */
export const refOf = ({ namespace, workflowId, runId, ordinal }: Origin): string =>
  hashOf(JSON.stringify([namespace, workflowId, runId, ordinal]));

export const hashOf = (text: string): string => v5(JSON.stringify(text), BACKSTITCH).replaceAll('-', '').slice(0, 24);
