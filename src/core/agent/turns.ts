import { drop, runStep, type StepResult } from '../call.js';
import { stepOf } from '../ledger.js';
import { LIMITS } from '../limits.js';
import type { ModelCall } from '../ports.js';
import { qualified, stands } from '../scope.js';
import { effectOf, type Step } from '../step.js';
import { stepLabel } from '../text.js';
import type { CallResult, Shown } from '../transcript.js';
import type { Encoded } from '../values.js';
import { runBuiltIn } from './built-ins.js';
import { noteEntities } from './entities.js';
import { addOnce } from './memory.js';
import { runNested } from './nesting.js';
import { callHash, REPEAT, screenRepeat } from './repeats.js';
import { Results, skipped } from './results.js';
import type { WorkingAgent } from './working-agent.js';
import { noteWrite } from './unanswered.js';

/** What a turn leads to, other than simply the next one. */
export type Ending = { output: Encoded } | { question: string } | { reminder: string };

export interface Ran {
  step: Step;
  result: StepResult;
}

/** These end a turn, so they run after its other calls, and the one that commits the least comes first. */
const LAST = ['hand_over', 'ask_user', 'finish'];

/** Runs the calls of a model's turns: reads side by side, and everything else in order. Each call gets one result. */
export class Turns {
  /** Reads that may be used again, until the next write. */
  private readonly cache = new Map<string, Ran>();

  constructor(private readonly agent: WorkingAgent) {}

  async run(calls: ModelCall[]): Promise<{ results?: CallResult[]; ending?: Ending; steps: Ran[] }> {
    const { task } = this.agent;
    const shown = new Map<ModelCall, Shown>();
    const view = new Results(this.agent);
    const steps: Ran[] = [];
    let ending: Ending | undefined;
    /** What follows a failed write was planned on its success. */
    let failure: string | undefined;
    const skip = () => (task.calledOff ? task.whyCalledOff : failure);

    for (const batch of this.batches(calls)) {
      const ran = await Promise.all(
        batch.map(async (call) => 'step' in call && this.runCall(stepOf(task.ledger, call.step), skip())),
      );
      for (const [index, call] of batch.entries()) {
        const step = ran[index];
        if (step) {
          steps.push(step);
          const result = view.show(step);
          shown.set(call, result);
          if (!this.remember(step, result)) failure ??= `${stepLabel(step.step)} did not go through`;
        } else if (!('step' in call)) {
          // The model chose to end before it could know how the other calls would go.
          const unseen =
            call.name === 'finish' && [...shown.values()].some((each) => each.status === 'error' || each.warning);
          const why =
            skip() ?? (ending && 'the turn had ended') ?? (unseen ? 'another result needs a look first' : undefined);
          const done =
            why && call.name !== 'abort' ? { shown: skipped(why) } : await runBuiltIn(this.agent, call, view);
          shown.set(call, done.shown);
          ending ??= done.ending;
          if (call.name === 'undo') this.cache.clear();
          if (call.name === 'undo' && done.shown.status === 'error') failure ??= 'undo did not go through';
        }
      }
    }
    const results = calls.map((call) => ({ id: call.id, name: call.name, shown: shown.get(call) ?? skipped('') }));
    return { results: calls.length > 0 ? results : undefined, ending, steps };
  }

  forgetReads(): void {
    this.cache.clear();
  }

  private *batches(calls: ModelCall[]): Generator<ModelCall[]> {
    const isLast = (call: ModelCall) => !('step' in call) && LAST.includes(call.name);
    const isFreeRead = (call?: ModelCall) => {
      const policy = call && 'step' in call ? stepOf(this.agent.task.ledger, call.step).policy : undefined;
      return policy?.effect === 'read' && !policy.requires;
    };
    let batch: ModelCall[] = [];
    for (const call of [
      ...calls.filter((each) => !isLast(each)),
      ...LAST.flatMap((name) => calls.filter((each) => isLast(each) && each.name === name)),
    ]) {
      const joins = isFreeRead(call) && isFreeRead(batch[0]) && batch.length < LIMITS.stepsInFlight;
      if (!joins && batch.length > 0) yield batch.splice(0);
      batch = [...batch, call];
    }
    if (batch.length > 0) yield batch;
  }

  private async runCall(step: Step, skip: string | undefined): Promise<Ran> {
    const { task } = this.agent;
    if (skip) drop(task, step, skip);
    const earlier = step.state === 'pending' ? this.screen(step) : undefined;
    if (earlier) {
      task.record({ type: 'reused', step: step.step, from: earlier.step.step });
      return { step, result: earlier.result };
    }

    const sends = step.state === 'pending' && effectOf(step) !== 'read' && !step.policy?.hold;
    const ran = { step, result: await runStep(task, step, () => runNested(this.agent, step)) };
    if (sends) this.cache.clear();
    if (step.state === 'read' && step.policy?.cache) this.cache.set(callHash(step), ran);
    return ran;
  }

  /** Fails a call that must not run, and gives the earlier result for one that need not. */
  private screen(step: Step): Ran | undefined {
    const { task, memory } = this.agent;
    const { ledger, nested } = task;
    const hasSucceeded = (tool: string) =>
      memory.succeeded.includes(tool) ||
      ledger.steps.some((each) => each.tool === tool && each.state !== 'held' && stands(ledger, each));
    const missing = step.policy?.requires?.find((tool) => !hasSucceeded(qualified(nested?.within, tool)));
    if (!missing && effectOf(step) === 'read') return step.policy?.cache && this.cache.get(callHash(step));
    const verdict = missing ? `${missing} has to succeed first.` : screenRepeat(this.agent, step);
    if (typeof verdict !== 'string') return verdict;
    task.record({
      type: 'failed',
      step: step.step,
      problem: { kind: 'denied', message: `Not run: ${verdict}`, code: missing ? undefined : REPEAT },
    });
    return undefined;
  }

  /** Returns false for a call, other than a read, that did not go through. */
  private remember({ step, result }: Ran, { status }: Shown): boolean {
    const { task, memory } = this.agent;
    if (result.status === 'done') noteEntities(memory, step.step, result.notes?.entities);
    if (effectOf(step) !== 'read') noteWrite(memory, step, status === 'success');
    const onlyRead = effectOf(step) === 'read' || (step.state === 'done' && !stands(task.ledger, step));
    if (onlyRead && status === 'success') addOnce(memory.succeeded, step.tool);
    return effectOf(step) === 'read' || status === 'success';
  }
}
