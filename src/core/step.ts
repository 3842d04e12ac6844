import type { Answer, Needs, Problem, StepEntry } from './entries.js';
import { isMissingTool } from './missing-tool.js';
import type { Policy, Settling, StepEffect } from './policy.js';
import type { Decision, Question } from './questions.js';
import { stepLabel } from './text.js';
import type { Notes } from './transcript.js';
import { lost, type Encoded } from './values.js';

export type StepState =
  /** Called, and not yet sent. */
  | 'pending'
  /** Waiting for the commit. */
  | 'held'
  /** Sent at least once, and not yet settled. */
  | 'sending'
  /** A read that returned. */
  | 'read'
  | 'applied'
  /** A nested agent or saga that returned. Its writes are steps of their own. */
  | 'done'
  /** Known not to have landed. */
  | 'failed'
  | 'unsent'
  /** Answered with an earlier step's result. */
  | 'reused'
  | 'undoing'
  | 'undone'
  /** An operator chose not to undo it. */
  | 'left';

/** The progress of one direction of a step. */
export interface Delivery {
  attempts: number;
  /** Attempts since an operator last said to retry. */
  tries: number;
  lastSentAt: number;
  /** What is on its way now. A late look-up is one sent after the settling time. */
  awaiting?: 'attempt' | 'early look-up' | 'late look-up';
  /** Set while an attempt may have landed, or may yet. */
  doubt?: { since: number; settlesAt: number; earlyLookUps: number; lateLookUps: number };
  problem?: Problem;
  retryAfter?: number;
  /** An operator has said to undo it although its record has changed. */
  overwrite?: true;
}

export interface Step {
  step: number;
  tool: string;
  key: string;
  /** Absent if there is no such tool. */
  policy?: Policy;
  state: StepState;
  input: Encoded;
  output?: Encoded;
  /** What its tool's `capture` read. */
  before?: { state?: Encoded };
  notes?: Notes;
  mended?: string[];
  /** Whose yes it still needs. */
  needs?: Needs;
  locks?: string[];
  within?: number;
  turn?: number;
  /** The step whose result it reused. */
  from?: number;
  /** Why it was never sent. */
  why?: string;
  /** An operator left it in a late rollback, so no later one undoes it either. */
  waived?: true;
  delivery: Delivery;
}

export const newDelivery = (): Delivery => ({ attempts: 0, tries: 0, lastSentAt: 0 });

export const effectOf = (step: Step): StepEffect | undefined => step.policy?.effect;

export function settlingOf(step: Step): Settling {
  const settling = step.state === 'undoing' ? step.policy?.compensation : step.policy?.forward;
  if (!settling) throw new Error(`No policy is recorded for ${stepLabel(step)}`);
  return settling;
}

const LEGAL_FROM: Record<StepEntry['type'], StepState[]> = {
  held: ['pending'],
  dropped: ['pending', 'held'],
  sent: ['pending', 'held', 'sending', 'undoing'],
  answered: ['pending', 'sending', 'undoing'],
  failed: ['pending', 'held', 'sending'],
  reused: ['pending'],
  undoing: ['applied', 'undoing', 'left'],
  undone: ['done'],
};

/** Moves a step on by one entry, and refuses an entry that cannot follow its state. */
export function advance(step: Step, entry: StepEntry): void {
  if (!LEGAL_FROM[entry.type].includes(step.state)) {
    throw new Error(`The ledger is inconsistent: "${entry.type}" cannot follow "${step.state}" for ${stepLabel(step)}`);
  }
  switch (entry.type) {
    case 'held':
    case 'undone':
      step.state = entry.type;
      return;
    case 'dropped':
      step.state = 'unsent';
      step.why = entry.why;
      return;
    case 'sent':
      if (step.state !== 'undoing') step.state = 'sending';
      return noteSent(step.delivery, entry.at, entry.lookUp);
    case 'answered':
      return noteAnswer(step, entry.answer);
    case 'failed':
      step.state = 'failed';
      step.delivery.problem = entry.problem;
      return;
    case 'reused':
      step.state = 'reused';
      step.from = entry.from;
      return;
    case 'undoing':
      // An undo that is taken up again starts its tries afresh, unless one of them may have landed.
      if (step.state === 'applied') step.delivery = newDelivery();
      else if (!step.delivery.doubt) step.delivery.tries = 0;
      step.state = 'undoing';
  }
}

function noteSent(delivery: Delivery, at: number, lookUp?: true): void {
  const { doubt } = delivery;
  if (lookUp && doubt) {
    const late = at >= doubt.settlesAt;
    delivery.awaiting = late ? 'late look-up' : 'early look-up';
    doubt[late ? 'lateLookUps' : 'earlyLookUps']++;
  } else {
    delivery.awaiting = 'attempt';
    delivery.attempts++;
    delivery.tries++;
    delivery.lastSentAt = at;
  }
}

function noteAnswer(step: Step, answer: Answer): void {
  const { delivery } = step;
  const { awaiting } = delivery;
  delete delivery.awaiting;
  if (effectOf(step) === 'read') delivery.attempts++;
  if (answer.kind === 'returned') return land(step, answer.output, answer.notes);
  if (answer.kind === 'captured') {
    step.before = { state: answer.state };
    step.delivery = newDelivery();
    return;
  }
  if (answer.kind === 'absent') {
    if (isMissingTool(delivery.problem)) delivery.problem = { kind: 'error', message: 'No answer came.' };
    if (awaiting === 'late look-up' || answer.final) delete delivery.doubt;
    return;
  }
  // A look-up that fails says nothing about the write.
  if (awaiting && awaiting !== 'attempt') {
    if (isMissingTool(answer.problem)) delivery.problem = answer.problem;
    return;
  }
  delivery.problem = answer.problem;
  delivery.retryAfter = answer.kind === 'refused' ? answer.retryAfter : undefined;
  if (answer.kind === 'unknown' && awaiting) {
    const settlesAt = Math.max(answer.limitAt + settlingOf(step).settlingTime, delivery.doubt?.settlesAt ?? 0);
    delivery.doubt = {
      since: delivery.doubt?.since ?? delivery.lastSentAt,
      settlesAt,
      earlyLookUps: 0,
      lateLookUps: 0,
    };
  }
}

function land(step: Step, output: Encoded, notes?: Notes): void {
  delete step.delivery.problem;
  if (notes) step.notes = notes;
  if (step.state === 'undoing') step.state = 'undone';
  else if (effectOf(step) === 'read') step.state = 'read';
  else {
    step.state = effectOf(step) === 'nested' ? 'done' : 'applied';
    step.output = output;
  }
}

export function applyDecision(step: Step, { kind }: Question, { action, by, reason, output }: Decision): void {
  const { delivery } = step;
  if (kind === 'resource_locked') return;
  const said = reason ? `${by}: ${reason}` : by;
  switch (action) {
    case 'approve':
    case 'confirm':
      step.needs = { ...step.needs, [action === 'approve' ? 'operator' : 'user']: undefined };
      return;
    case 'deny':
    case 'decline':
      return advance(step, {
        type: 'dropped',
        step: step.step,
        why: `${action === 'deny' ? 'denied' : 'declined'} by ${said}`,
      });
    case 'applied':
    case 'done':
      return land(step, output === undefined ? lost(`${by} confirmed the step and gave no output`) : output);
    case 'not_applied':
      delete delivery.doubt;
      step.state = 'failed';
      if (kind === 'tool_missing') return;
      delivery.problem = { kind: 'unavailable', message: `It did not take effect, according to ${said}` };
      return;
    case 'overwrite':
    case 'retry':
      if (action === 'overwrite') delivery.overwrite = true;
      if (kind === 'past_no_return' && step.state === 'failed') step.state = 'held';
      if (delivery.doubt) delivery.doubt.lateLookUps = 0;
      delivery.tries = 0;
      return;
    case 'leave':
      if (step.state === 'undoing') step.state = 'left';
      return;
    case 'rollback':
    case 'withdraw':
  }
}
