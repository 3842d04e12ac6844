import type { Problem } from './entries.js';
import type { StepEffect } from './policy.js';
import { effectOf, type Step, type StepState } from './step.js';
import type { Encoded } from './values.js';

/** A step as users see it. */
export interface StepView<Value = unknown> {
  step: number;
  tool: string;
  /** Absent if there is no such tool. */
  effect?: StepEffect;
  key: string;
  /** The step of the nested agent or saga that made the call. */
  within?: number;
  /** The turn in which a model made it. */
  turn?: number;
  /** `unknown` is a write that may or may not have landed. */
  state: StepState | 'unknown';
  input: Value;
  /** Kept for every effect but `read`. */
  output?: Value;
  /** What its tool's `capture` read before the write. */
  before?: Value;
  /** Of the compensation, once that has begun. */
  attempts: number;
  /** How the latest attempt went wrong. */
  problem?: Problem;
  /** Why it was never sent. */
  why?: string;
  /** While an attempt is in doubt: when it can no longer land. No operator is asked before then. */
  settlesAt?: number;
  /** The slips in a model's arguments that were put right. */
  mended?: string[];
  /** Why the tool's own check found the result suspicious. */
  warning?: string;
}

export function viewOf(source: Step): StepView<Encoded> {
  const { step, tool, key, input, output, why, mended, notes, within, turn } = source;
  const { attempts, problem, doubt, awaiting } = source.delivery;
  let state: StepView['state'] = source.state;
  if (state === 'sending' && doubt) state = 'unknown';
  // The entry that says so is recorded only with the task's next write.
  else if (state === 'sending' && !awaiting && problem?.kind === 'rejected') state = 'failed';
  const settlesAt = state === 'unknown' || state === 'undoing' ? doubt?.settlesAt : undefined;
  const remarks = { problem, why, settlesAt, mended, warning: notes?.warning };
  return {
    step,
    tool,
    effect: effectOf(source),
    key,
    within,
    turn,
    state,
    input,
    output,
    before: source.before?.state,
    attempts,
    ...remarks,
  };
}

export const withValues = (view: StepView<Encoded>, open: (encoded: Encoded) => unknown): StepView => ({
  ...view,
  input: open(view.input),
  output: open(view.output),
  before: open(view.before),
});
