import { requestFor } from './attempt-request.js';
import type { Problem } from './entries.js';
import { escalateMissingTool, isMissingTool } from './missing-tool.js';
import { nextMove, safeRetryOf, type Move } from './settling.js';
import { settlingOf, type Step } from './step.js';
import type { Task } from './task.js';
import { stepLabel } from './text.js';

/** The code with which a compensation declines to overwrite someone else's change. */
export const RECORD_CHANGED = 'record_changed';

const UNSETTLED = ['pending', 'held', 'sending', 'undoing'];

/** The one path by which a write, a release or a compensation reaches its target. It returns with the step settled. */
export async function deliver(task: Task, step: Step): Promise<void> {
  const { ports } = task;
  const { delivery } = step;
  const settling = settlingOf(step);
  const undoing = step.state === 'undoing';
  // A message does not call off a held call once the commit is sending them.
  const wanted = () => undoing || !(step.policy?.hold ? task.stopped : task.calledOff);
  const abandoned = () => !wanted() && !delivery.doubt;

  while (UNSETTLED.includes(step.state)) {
    const move = nextMove(delivery, settling, {
      now: ports.now(),
      jitter: ports.random(),
      wanted: wanted(),
      hasRoom: ports.budget.hasRoomForRetries,
    });
    if (move.delay > 0) {
      await ports.wait(abandoned, move.delay);
      // Asked again, since the timer and a cancel can arrive together.
      if (abandoned()) continue;
    }

    if (move.action === 'send' || move.action === 'look up') await attempt(task, step, move);
    else if (undoing) await escalateCompensation(task, step);
    else if (move.action === 'escalate') await escalateUnknown(task, step);
    else if (isMissingTool(delivery.problem) && wanted()) await escalateMissingTool(task, step, () => !wanted());
    else task.record({ type: 'failed', step: step.step, problem: notLanded(delivery.problem) });
  }

  // Without a key, a stray attempt that landed late would overwrite whatever came next.
  const strayFor = settling.repeatable && delivery.doubt ? delivery.doubt.settlesAt - ports.now() : 0;
  if (strayFor > 0) await ports.wait(() => false, strayFor);
  task.reserveFor(step);
}

async function attempt(task: Task, step: Step, { action, notAfter }: Move): Promise<void> {
  const lookUp = action === 'look up' || undefined;
  task.record({ type: 'sent', step: step.step, at: task.ports.now(), lookUp });
  const { attempts, doubt } = step.delivery;
  const inDoubtSince = lookUp && doubt?.since;
  task.absorb(
    await task.ports.write({ ...requestFor(task.ledger.began, step, attempts), lookUp, inDoubtSince, notAfter }),
  );
}

function notLanded(last: Problem | undefined): Problem {
  if (!last) return { kind: 'unavailable', message: 'It was called off before it was sent.' };
  if (last.kind !== 'error') return last;
  return { ...last, kind: 'unavailable', message: `${last.message} (a look-up showed that it did not take effect)` };
}

function escalateUnknown(task: Task, step: Step) {
  const retry = settlingOf(step).reconcile ? 'retry to look again' : 'retry to send it again under the same key';
  return task.escalate(step, {
    kind: 'unknown_outcome',
    message:
      `${stepLabel(step)} may or may not have taken effect. Look for key ${step.key} or its arguments at the target, ` +
      `then answer applied (with its output), not_applied, or ${retry}.${deploymentNote(step)}`,
    safeRetry: safeRetryOf(step.delivery, settlingOf(step)),
    actions: ['applied', 'not_applied', 'retry'],
    problem: step.delivery.problem,
  });
}

function escalateCompensation(task: Task, step: Step) {
  const { doubt, problem } = step.delivery;
  if (problem?.code === RECORD_CHANGED) {
    return task.escalate(step, {
      kind: 'record_changed',
      message:
        `The record of ${stepLabel(step)} has changed since it was written, so it was not touched. ` +
        (doubt ? 'An earlier attempt to undo it may be the cause. ' : '') +
        'Answer leave (it stays as it is), done (you put it right by hand), retry (check again), or overwrite.',
      actions: ['leave', 'done', 'retry', 'overwrite'],
      problem,
    });
  }
  return task.escalate(step, {
    kind: 'compensation_failed',
    message:
      `Undoing ${stepLabel(step)} ${doubt ? 'may or may not have worked, so check the target first' : 'failed'}. ` +
      'The rest of the rollback waits. Answer retry, done (you undid it by hand), or leave (it stays in place).' +
      deploymentNote(step),
    safeRetry: safeRetryOf(step.delivery, settlingOf(step)),
    actions: ['retry', 'done', 'leave'],
    problem,
  });
}

const deploymentNote = ({ delivery: { problem } }: Step) => (isMissingTool(problem) ? ` ${problem?.message}` : '');
