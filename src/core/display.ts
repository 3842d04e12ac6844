import type { Reason } from './entries.js';
import type { Ledger } from './ledger.js';
import type { Question } from './questions.js';
import { Redactor } from './redactor.js';
import type { Step } from './step.js';
import { stepLabel } from './text.js';
import type { Encoded, Json } from './values.js';
import { viewOf, type StepView } from './view.js';

/** The parts of a ledger as people are shown them: plain JSON, with the secrets of every step hidden in all of it. */
export class Display {
  private readonly redactor = new Redactor([]);
  private readonly learnt = new WeakMap<Step, string>();

  constructor(private readonly ledger: Ledger) {
    this.redactor.learn(ledger.began.context);
    this.catchUp();
  }

  /** For a ledger that has grown since. */
  catchUp(steps = this.ledger.steps): void {
    for (const secret of this.ledger.secrets) this.redactor.add(secret);
    for (const step of steps) {
      if (this.learnt.get(step) === step.state) continue;
      this.learnt.set(step, step.state);
      this.redactor.hideAlso(step.policy?.redact ?? []);
      this.redactor.learn(step.input);
      this.redactor.learn(step.output);
      this.redactor.learn(step.before?.state);
    }
  }

  value(value: Encoded): Json | undefined {
    return value === undefined ? undefined : this.redactor.whole(value);
  }

  text(text: string): string {
    return this.redactor.text(text);
  }

  step(step: Step): StepView<Json | undefined> {
    const view = viewOf(step);
    const { input, output, before, problem, why, warning, mended } = view;
    return {
      ...view,
      input: this.value(input),
      output: this.value(output),
      before: this.value(before),
      problem: problem && this.redactor.problem(problem),
      why: why && this.text(why),
      warning: warning && this.text(warning),
      mended: mended?.map((slip) => this.text(slip)),
    };
  }

  question(question: Question): Question {
    const { message, problem, reason } = question;
    return {
      ...question,
      message: this.text(message),
      problem: problem && this.redactor.problem(problem),
      reason: reason && this.text(reason),
    };
  }

  reason(reason: Reason): Reason {
    return { ...reason, message: this.text(reason.message), chain: reason.chain?.map((call) => this.text(call)) };
  }
}

const displays = new WeakMap<Ledger, Display>();

/** One for each ledger, since finding the secrets of a long one takes time. */
export function displayOf(ledger: Ledger): Display {
  const display = displays.get(ledger) ?? new Display(ledger);
  displays.set(ledger, display);
  display.catchUp();
  return display;
}

/** It is in place at the target, or may be. */
export const mayStand = (step: Pick<StepView, 'state' | 'effect'>): boolean =>
  step.effect !== 'read' && ['sending', 'unknown', 'applied', 'undoing', 'left'].includes(step.state);

export const standingLabel = (step: StepView): string =>
  `${stepLabel(step)}${step.state === 'applied' ? '' : ` (${step.state})`}`;
