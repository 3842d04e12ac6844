import { ApplicationFailure, CancellationScope, getExternalWorkflowHandle } from '@temporalio/workflow';
import type { Reason } from '../core/entries.js';
import type { Origin } from '../core/keys.js';
import { end } from '../core/run.js';
import { takeBack } from '../core/takeover.js';
import { Task } from '../core/task.js';
import type { Closing, LateRollback } from '../protocol/envelope.js';
import { FAILURE, NOTICE_SIGNAL } from '../protocol/names.js';
import { closeWorkflow, refusal, type Ended } from './host-task.js';
import { skipPromiseStacks } from './promise-stacks.js';
import { runState } from './run-state.js';
import { TemporalPorts } from './temporal-ports.js';

const RESET: Reason = { kind: 'reset', message: 'The workflow was reset, past writes that had been sent.' };

/** Copies a task's ledger from a run that has ended into this one, and undoes it. No cancel stops that. */
function takeOver(origin: Origin, reason: Reason): Promise<Ended> {
  return CancellationScope.nonCancellable(async () => {
    const run = runState();
    const ports = new TemporalPorts(run, ++run.ordinals, run.resetGuard.epoch);
    let task: Task | undefined;
    for (let page = 0; ; page++) {
      const loaded = await ports.load({ origin, late: reason.kind === 'requested', page });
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
      return { outcome: earlier, ports, origin };
    }
  });
}

/** The workflow that undoes a task after its own has ended. */
export async function rollbackWorkflow({ origin, by, reason, conversation }: LateRollback): Promise<Closing> {
  skipPromiseStacks();
  runState().isOneTask = true;
  const ended = await takeOver(origin, { kind: 'requested', message: `${by} asked for a rollback: ${reason}` });
  if (conversation) {
    const { status } = ended.outcome;
    const what = status === 'rolled_back' ? 'Its writes no longer stand' : 'Only some of its writes still stand';
    const text = `An operator has rolled back the earlier request "${conversation.request}". ${what}.`;
    // The conversation may have ended.
    await CancellationScope.nonCancellable(() =>
      getExternalWorkflowHandle(origin.workflowId).signal(NOTICE_SIGNAL, text),
    ).catch(() => undefined);
  }
  return closeWorkflow(ended);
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
