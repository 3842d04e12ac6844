import { drop } from '../call.js';
import { markUndone, undo } from '../rollback.js';
import { callersOf, stands, stepsWithin } from '../scope.js';
import { effectOf, type Step } from '../step.js';
import type { Task } from '../task.js';
import { stepLabel } from '../text.js';
import type { Shown } from '../transcript.js';
import { forgetEntitiesFrom } from './entities.js';
import { error, success } from './results.js';
import type { WorkingAgent } from './working-agent.js';

/** The agent's own calls that could be taken back, oldest first. A nested call is one. */
const openCalls = ({ ledger, nested }: Task) =>
  ledger.steps.filter(
    (step) => step.within === nested?.within.step && effectOf(step) !== 'keep' && stands(ledger, step),
  );

const finalAmong = ({ ledger }: Task, calls: Step[]) =>
  calls
    .flatMap((call) => (call.policy?.nested ? stepsWithin(ledger, call) : [call]))
    .find((step) => step.state === 'applied' && effectOf(step) === 'irreversible');

/** The model's `undo`. */
export async function undoLatest(agent: WorkingAgent, count: number): Promise<Shown> {
  const { task } = agent;
  const open = openCalls(task);
  if (count > open.length) return error(`Nothing was undone: this request has only ${open.length} steps to undo.`);
  const latest = open.slice(-count).reverse();
  const final = finalAmong(task, latest);
  if (final) return error(`Nothing was undone: ${stepLabel(final)} cannot be.`);

  // The last look, as before any write in a conversation.
  if (task.inbox) await task.ports.flush();
  for (const [index, call] of latest.entries()) {
    if (task.calledOff) return error(`Only the latest ${index} were undone, since ${task.whyCalledOff}.`);
    if (!(await undoCall(agent, call, 'the model withdrew it'))) return error('The task stopped.');
  }
  return success(`Undone, or no longer queued: ${latest.map(stepLabel).join('; ')}.`);
}

/**
 * A saga is all or nothing, so it cannot stand without a held call that was denied. What came after it goes first, since
 * that may have written over it. Returns the calls that were taken back.
 */
export async function undoSagaOf(agent: WorkingAgent, denied: Step): Promise<Step[]> {
  const { task } = agent;
  const callers = callersOf(task.ledger, denied);
  const [saga, outermost] = [callers[0]?.policy?.nested, callers.at(-1)];
  if (!saga || !('saga' in saga) || outermost?.state !== 'done') return [];

  const calls = [outermost, ...openCalls(task).filter(({ step }) => step > outermost.step)].reverse();
  if (finalAmong(task, calls))
    task.stop({ kind: 'denied', step: denied.step, message: `${stepLabel(denied)} was ${denied.why}` });
  for (const call of calls)
    if (!task.stopped) await undoCall(agent, call, `it came after ${stepLabel(outermost)}, which was undone`);
  task.throwIfStopped();
  return calls;
}

/** Returns false, with the task stopped, if an operator chose to leave some of it. */
async function undoCall({ task, memory }: WorkingAgent, call: Step, why: string): Promise<boolean> {
  let gone = true;
  if (call.state === 'held') drop(task, call, why);
  else if (call.state === 'done') gone = await undoWithin(task, call);
  else await undo(task, call);
  forgetEntitiesFrom(memory, call.step);
  memory.request.repeats = [];
  if (gone && call.state !== 'left') return true;
  task.stop({ kind: 'step_failed', step: call.step, message: `${stepLabel(call)} could not be undone.` });
  return false;
}

/** Undoes all that a nested call did, newest first. Returns false if something that should have gone stays. */
export async function undoWithin(task: Task, call: Step): Promise<boolean> {
  if (finalAmong(task, [call])) return false;
  const steps = new Set(stepsWithin(task.ledger, call));
  for (const step of steps) drop(task, step, `${call.tool} was undone`);
  const standing = task.ledger.landed.filter(
    (step) => steps.has(step) && step.state === 'applied' && effectOf(step) === 'write',
  );
  for (const step of standing.reverse()) {
    await undo(task, step);
    if (step.state === 'left') return false;
  }
  markUndone(task, [...steps, call]);
  return true;
}
