import type { Problem } from './entries.js';
import type { Ledger } from './ledger.js';
import { LIMITS } from './limits.js';
import { clip, messageOf } from './text.js';
import { decode, encode, isRecord, sizeOf, type Encoded } from './values.js';

/** Only the engine withdraws a request, when the task has moved on. */
type ApprovalAction = 'approve' | 'deny' | 'confirm' | 'decline' | 'withdraw';
export const ESCALATION_ACTIONS = [
  'retry',
  'done',
  'leave',
  'applied',
  'not_applied',
  'rollback',
  'overwrite',
] as const;
export type EscalationAction = (typeof ESCALATION_ACTIONS)[number];
export type Action = ApprovalAction | EscalationAction;

export const ESCALATIONS = [
  'unknown_outcome',
  'compensation_failed',
  'record_changed',
  'past_no_return',
  'handover',
  'tool_missing',
  'reset',
  'interrupted',
  'resource_locked',
] as const;

/** Something that a task waits for a person to answer: an operator's approval, a user's confirmation, or an escalation. */
export interface Question {
  /** The step's key and a count, so it names one call with its exact arguments, and is never used again. */
  id: string;
  kind: 'approval' | 'confirmation' | (typeof ESCALATIONS)[number];
  step: number;
  tool: string;
  message: string;
  /** The answers that it takes. */
  actions: Action[];
  problem?: Problem;
  /** Why an approval or a confirmation is wanted, as the agent's policy worded it. */
  reason?: string;
  /** Set where `retry` can neither double an effect nor change the task's course: for good, or until then. */
  safeRetry?: { until?: number };
  askedAt: number;
  expiresAt?: number;
}

export const isEscalation = ({ kind }: Pick<Question, 'kind'>): boolean =>
  kind !== 'approval' && kind !== 'confirmation';

export const isForOperator = ({ kind }: Question): boolean => kind !== 'confirmation';

export const isSafeToRetry = ({ safeRetry }: Pick<Question, 'safeRetry'>, now: number): boolean =>
  safeRetry !== undefined && now < (safeRetry.until ?? Infinity);

/** Who made a decision that no person did. */
export const ENGINE = 'Backstitch';

/** The payload of the `manualIntervention` signal. */
export interface Decision<Output = Encoded> {
  id: string;
  action: Action;
  by: string;
  /** Needed for every action but `approve`, `confirm` and `decline`. */
  reason?: string;
  /** With `applied` or `done`: what `execute` would have returned. */
  output?: Output;
}

const FIELDS = ['id', 'action', 'by', 'reason', 'output'];

const NEED_NO_REASON: Action[] = ['approve', 'confirm', 'decline'];

const isText = (value: unknown) =>
  typeof value === 'string' && value.trim() !== '' && value.length <= LIMITS.textLength;

/** Why a decision from outside cannot be used, or undefined if it can. */
export function objectionTo(decision: unknown, ledgers: Ledger[], now: number): string | undefined {
  if (!isRecord(decision) || typeof decision.id !== 'string') {
    return 'A decision is a JSON object with "id", "action", "by" and "reason".';
  }
  const { id } = decision;
  const question = ledgers.map((ledger) => ledger.open.get(id)).find(Boolean);
  if (!question) return whyNotOpen(id, ledgers);
  if (question.expiresAt !== undefined && now > question.expiresAt) return `Approval ${id} has expired.`;

  const stray = Object.keys(decision).find((field) => !FIELDS.includes(field));
  if (stray) return `A decision has no field ${JSON.stringify(clip(stray, 50))}. It takes: ${FIELDS.join(', ')}.`;
  if (!question.actions.includes(decision.action as Action)) {
    return `"action" must be one of: ${question.actions.join(', ')}.`;
  }
  if (!isText(decision.by)) return `"by" must say who decided, in at most ${LIMITS.textLength} characters.`;
  if (
    !isText(decision.reason) &&
    !(NEED_NO_REASON.includes(decision.action as Action) && decision.reason === undefined)
  ) {
    return `"reason" must say why, in at most ${LIMITS.textLength} characters.`;
  }
  return decision.output === undefined ? undefined : objectionToOutput(decision as unknown as Decision);
}

function objectionToOutput({ action, output }: Decision): string | undefined {
  if (action !== 'applied' && action !== 'done') return '"output" goes only with the actions applied and done.';
  if (sizeOf(output) > LIMITS.valueBytes) return `"output" is over the limit of ${LIMITS.valueBytes} bytes.`;
  try {
    encode(decode(output));
    return undefined;
  } catch (error) {
    return `"output" cannot be stored: ${messageOf(error)}.`;
  }
}

function whyNotOpen(id: string, ledgers: Ledger[]): string {
  const earlier = ledgers.map((ledger) => ledger.decided.get(id)).find(Boolean)?.decision;
  if (earlier) return `Question ${id} was already answered: ${earlier.action}, by ${earlier.by}.`;
  const open = ledgers.flatMap((ledger) => [...ledger.open.keys()]);
  return clip(`No question ${JSON.stringify(clip(id, 80))} is open. Open now: ${open.join(', ') || 'none'}.`);
}
