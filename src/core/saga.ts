import { runStep } from './call.js';
import { commit, failureOf } from './commit.js';
import type { Problem } from './entries.js';
import { stepOf } from './ledger.js';
import { LIMITS } from './limits.js';
import { escalateMissingTool, isMissingTool } from './missing-tool.js';
import { isOver, type Scope } from './scope.js';
import { effectOf, type Step } from './step.js';
import type { Task } from './task.js';
import { messageOf } from './text.js';
import { QUEUED } from './transcript.js';
import { decode, encode, type Encoded, type Json } from './values.js';

/** What a saga's call throws when the step is known not to have taken effect. Uncaught, it rolls the task back. */
export class StepFailed extends Error {
  override readonly name = 'StepFailed';
  readonly step: number;
  readonly tool: string;
  readonly kind: Problem['kind'];
  readonly code?: string;
  readonly details?: Json;

  constructor(step: Step, problem: Problem) {
    super(failureOf(step).message);
    this.step = step.step;
    this.tool = step.tool;
    this.kind = problem.kind;
    this.code = problem.code;
    this.details = problem.details;
  }
}

export type SagaCall = (tool: string, args: unknown) => Promise<unknown>;

/** Enough for any code to unwind; a loop that catches refusals for ever is then left waiting. */
const MAX_REFUSALS = 100;

/** Runs saga code and commits. It throws as soon as the task stops, whatever that code is waiting for. */
export async function runSagaCode(task: Task, code: (call: SagaCall) => Promise<unknown>): Promise<Encoded> {
  const { scope } = task;
  const calls = new SagaCalls(task, scope);
  const finished = (async () => code(calls.call))().finally(() => (calls.codeFinished = true));
  const returned = await Promise.race([finished, task.ports.wait(() => isOver(scope))]);
  task.throwIfStopped();
  const output = encodeOrExplain(returned, "The saga's output");
  await commit(task, () => calls.throwIfFailureUnseen());
  return output;
}

function encodeOrExplain(value: unknown, what: string): Encoded {
  try {
    return encode(value);
  } catch (error) {
    throw new Error(`${what} cannot be stored: ${messageOf(error)}`, { cause: error });
  }
}

/** Turns the calls of saga code into steps, and makes sure that no failure goes unnoticed for want of an `await`. */
class SagaCalls {
  codeFinished = false;
  private turn: Promise<unknown> = Promise.resolve();
  private refusals = 0;
  private readonly unseen = new Set<Error>();

  constructor(
    private readonly task: Task,
    /** Its code can outlive it, while the task goes on. */
    private readonly scope: Scope,
  ) {}

  readonly call: SagaCall = (tool, args) => {
    const { task, scope } = this;
    let harmless = false;
    const run = async () => {
      const late = {
        kind: 'error',
        message: `The saga called ${tool} after it had returned. An await is missing.`,
      } as const;
      if (scope.phase === 'committing') task.fail(late);
      // A nested saga, whose caller has been told that it was done.
      else if (scope.phase === 'ended' && !scope.reason) task.stop(late);
      if (scope.phase !== 'open') throw task.closed(scope);
      const encoded = encodeOrExplain(args, `The arguments for ${tool}`);
      const { step, result } = await task.track(() => this.runOnceDeployed(tool, encoded));
      harmless = effectOf(step) === 'read';
      if (result.status === 'unsent' || isOver(scope)) throw task.closed(scope);
      if (result.status === 'failed') throw new StepFailed(step, result.problem);
      return result.status === 'queued' ? { ...QUEUED } : decode(result.output);
    };
    return this.watched(run(), () => harmless);
  };

  throwIfFailureUnseen(): void {
    for (const failure of this.unseen) throw failure;
  }

  /** A task that is under way is not undone for a faulty deployment. At its first call there is nothing to lose. */
  private async runOnceDeployed(tool: string, args: Encoded) {
    const { task } = this;
    for (;;) {
      const ran = await this.run(tool, args);
      const { step } = ran;
      const missing = step.step > 1 && step.delivery.attempts === 0 && isMissingTool(step.delivery.problem);
      if (!missing || task.stopped || !(await escalateMissingTool(task, step, () => task.stopped))) return ran;
    }
  }

  private async run(tool: string, args: Encoded) {
    const { task } = this;
    const { budget } = task.ports;
    let admitted = false;
    // One at a time, so that steps are numbered, and held calls released, in the order of the calls.
    const prepared = this.turn.then(async () => {
      const mayGo = () => budget.stepsInFlight < LIMITS.stepsInFlight || task.stopped;
      while (!mayGo()) await task.ports.wait(mayGo);
      task.stopIfOutOfRoom();
      task.throwIfStopped();
      budget.stepsInFlight++;
      admitted = true;
      const called = await task.ports.prepare({ ...task.position, tool, args });
      task.absorb(called);
      return stepOf(task.ledger, called.step);
    });
    this.turn = prepared.catch(() => undefined);
    try {
      const step = await prepared;
      return { step, result: await runStep(task, step) };
    } finally {
      if (admitted) budget.stepsInFlight--;
    }
  }

  /**
   * A failure that nobody awaits is kept for the commit to find. One that comes after the saga's code has finished is
   * not delivered at all: as an unhandled rejection it would wedge the workflow with its writes in place.
   */
  private watched(call: Promise<unknown>, harmless: () => boolean): Promise<unknown> {
    let awaited = false;
    let failure: Error | undefined;
    const promise = call.catch((error: Error) => {
      const { phase } = this.scope;
      const nobodyListens =
        (this.codeFinished && (phase !== 'ended' || this.scope !== this.task.ledger)) ||
        (phase !== 'open' && ++this.refusals > MAX_REFUSALS);
      if (!harmless() && (nobodyListens || !awaited)) this.unseen.add((failure = error));
      return nobodyListens ? new Promise(() => undefined) : Promise.reject(error);
    });
    promise.catch(() => undefined);

    const listen = () => {
      awaited = true;
      if (failure && !this.codeFinished) this.unseen.delete(failure);
      return promise;
    };
    return {
      then: (onValue, onError) => listen().then(onValue, onError),
      catch: (onError) => listen().catch(onError),
      finally: (action) => listen().finally(action),
      [Symbol.toStringTag]: 'Promise',
    };
  }
}
