import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  setHandler,
} from '@temporalio/workflow';
import type { Reason } from '../core/entries.js';
import type { Origin } from '../core/keys.js';
import { releaseLocks } from '../core/locks.js';
import type { Question } from '../core/questions.js';
import { end } from '../core/run.js';
import { takeBack } from '../core/takeover.js';
import { Task } from '../core/task.js';
import type { Closing, LateRollback } from '../protocol/envelope.js';
import { FAILURE, NOTICE_SIGNAL, ROLLBACK_WANTED_SIGNAL } from '../protocol/names.js';
import { closeWorkflow, refusal, type Ended } from './host-task.js';
import { skipPromiseStacks } from './promise-stacks.js';
import { runState } from './run-state.js';
import { TemporalPorts } from './temporal-ports.js';

const RESET: Reason = { kind: 'reset', message: 'The workflow was reset, past writes that had been sent.' };

const INTERRUPTED: Reason = {
  kind: 'interrupted',
  message: "The task's workflow was ended from outside, and other tasks cannot have its locks until this is settled.",
};

/** Copies a task's ledger from a run that has ended into this one, and undoes it. No cancel stops that. */
function takeOver(origin: Origin, reason: Reason): Promise<Ended> {
  return CancellationScope.nonCancellable(async () => {
    const run = runState();
    const ports = new TemporalPorts(run, ++run.ordinals, run.resetGuard.epoch);
    let task: Task | undefined;
    for (let page = 0; ; page++) {
      const loaded = await ports.load({ origin, late: reason.kind !== 'reset', page });
      if ('refusal' in loaded) throw refusal(loaded.refusal);
      const [entry] = loaded.entries;
      if (entry.type === 'resumed') task = new Task(ports, entry);
      else task?.absorb(entry);
      if (!task || entry.type === 'resumed' || !entry.last) continue;

      const taken = task;
      const earlier = entry.last.outcome;
      if (!earlier) return { outcome: await run.hosting(taken, ports, () => takeBack(taken, reason)), ports, origin };
      // It was counted when it first ended.
      end(taken, earlier);
      run.signposts.add(taken.ledger);
      await releaseLocks(taken);
      return { outcome: earlier, ports, origin };
    }
  });
}

/** The workflow that undoes a task after its own has ended. */
export async function rollbackWorkflow({ origin, request, conversation }: LateRollback): Promise<Closing> {
  skipPromiseStacks();
  runState().isOneTask = true;
  if (!request) answerOnRequest();
  const ended = await takeOver(
    origin,
    request ? { kind: 'requested', message: `${request.by} asked for a rollback: ${request.reason}` } : INTERRUPTED,
  );
  if (conversation) {
    const { status } = ended.outcome;
    const what = status === 'rolled_back' ? 'Its writes no longer stand' : 'Only some of its writes still stand';
    const text = `An operator has rolled back the earlier request ${JSON.stringify(conversation.request)}. ${what}.`;
    // The conversation may have ended.
    await CancellationScope.nonCancellable(() =>
      getExternalWorkflowHandle(origin.workflowId).signal(NOTICE_SIGNAL, text),
    ).catch(() => undefined);
  }
  return closeWorkflow(ended);
}

/** An operator who asks for a rollback, before or after the question whether there should be one, has answered it. */
function answerOnRequest(): void {
  const { tasks } = runState();
  const isDue = ({ actions }: Question) => actions.includes('rollback');
  const asking = () => [...tasks].find(({ ledger }) => [...ledger.open.values()].some(isDue));
  setHandler(
    defineSignal<[LateRollback['request']]>(ROLLBACK_WANTED_SIGNAL),
    (request) =>
      void CancellationScope.nonCancellable(() => condition(() => asking() !== undefined)).then(() => {
        const task = asking();
        const question = task && [...task.ledger.open.values()].find(isDue);
        if (question && request)
          task.decide({ id: question.id, action: 'rollback', by: request.by, reason: request.reason });
      }),
  );
}

/** What a workflow does in place of its own code, once a reset has made that unsafe. */
export async function recoverFromReset(origins: Origin[]): Promise<Closing> {
  const ended = await Promise.all(origins.map((origin) => takeOver(origin, RESET)));
  const only = ended.at(-1);
  if (only && runState().isOneTask) return closeWorkflow(only);
  for (const { ports } of ended) await ports.flush();
  throw ApplicationFailure.nonRetryable(
    'The workflow was reset past writes that had been sent, and would have made them again. Its tasks are settled.',
    FAILURE.reset,
  );
}
