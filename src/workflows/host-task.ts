import { ApplicationFailure, CancellationScope, CancelledFailure } from '@temporalio/workflow';
import type { AgentPlan } from '../core/agent/plan.js';
import { millisecondsOf, NOT_A_DURATION, type Duration } from '../core/duration.js';
import type { Origin } from '../core/keys.js';
import type { NotCommitted, Outcome } from '../core/outcome.js';
import { CANCELLED, Task } from '../core/task.js';
import { clip, inWords } from '../core/text.js';
import { isRecord, type Encoded } from '../core/values.js';
import type { BeginRequest, Carried, Closing, Start } from '../protocol/envelope.js';
import { FAILURE } from '../protocol/names.js';
import { exportedSagas } from './exports.js';
import { isDryRun, runState } from './run-state.js';
import type { Effort } from './signposts.js';
import { TemporalPorts } from './temporal-ports.js';

interface TaskSpec {
  request: BeginRequest;
  deadline?: Duration;
  /** Set if the task began in an earlier run. */
  resumed?: Carried['request'];
  effort?: Effort;
  run(task: Task, ports: TemporalPorts, beginning: { plan?: AgentPlan; input?: Encoded }): Promise<Outcome<Encoded>>;
}

export interface Ended {
  outcome: Outcome<Encoded>;
  origin: Origin;
  /** It still holds the last entries, for the caller to record. */
  ports: TemporalPorts;
}

/** Failure messages bypass payload codecs, and the cause may quote the input. */
export const refusal = (why: string) =>
  ApplicationFailure.nonRetryable(
    'The task was refused. Its details say why.',
    FAILURE.refused,
    clip(`${why} Nothing was written.`),
  );

/** Runs one task in the current workflow. A cancel of the caller's scope becomes a rollback. */
export function hostTask(spec: TaskSpec): Promise<Ended> {
  const callerScope = CancellationScope.current();
  return CancellationScope.nonCancellable(async () => {
    const deadline = millisecondsOf(spec.deadline);
    if (spec.deadline !== undefined && deadline === undefined) throw refusal(`Invalid deadline: ${NOT_A_DURATION}.`);

    const run = runState();
    const ports = new TemporalPorts(run, ++run.ordinals);
    const beginning =
      spec.resumed ?? (await ports.begin({ ...spec.request, whole: run.isOneTask, dryRun: isDryRun() }));
    if ('refusal' in beginning) {
      const sagas = beginning.isUnknown ? ` Its sagas: ${exportedSagas().join(', ') || 'none'}.` : '';
      throw refusal(beginning.refusal + sagas);
    }

    const task =
      'entry' in beginning
        ? new Task(ports, beginning.entry, beginning)
        : new Task(ports, beginning.entries[0], { deadline: deadline ?? beginning.deadline });
    const cancel = () => void task.stop(CANCELLED);
    if (callerScope.consideredCancelled) cancel();
    else if (callerScope.cancellable) callerScope.cancelRequested.catch(cancel);

    run.stopIfClosing(task);
    const outcome = await run.hosting(task, ports, () => spec.run(task, ports, beginning), spec.effort);
    return { outcome, ports, origin: task.ledger.began.origin };
  });
}

/** Checks the argument of a workflow that is one task, since Temporal's own tools can start it too. */
export function readStart(start: unknown = {}, more: (keyof Start)[] = []): Start {
  const fields = ['input', 'context', 'deadline', 'trace', ...more];
  if (isRecord(start) && Object.keys(start).every((field) => fields.includes(field))) {
    return start;
  }
  throw refusal('A task\'s workflow takes one object, with "input" and optionally "context" and "deadline".');
}

/** Ends a workflow that is one task, so that Temporal shows only a committed one as Completed. */
export async function closeWorkflow({ outcome, ports, origin }: Ended): Promise<Closing> {
  if (wasCancelled(outcome)) {
    // A cancelled workflow has no closing payload.
    await ports.flush();
    throw new CancelledFailure('The task was cancelled, and rolled back.');
  }
  const { backstitch, task, entries } = ports.takeEnvelope();
  const closing = {
    ...outcome,
    origin,
    backstitch,
    task,
    entries: entries?.map((entry) => (entry.type === 'ended' ? { type: entry.type } : entry)),
  };
  if (outcome.status === 'committed') return closing;
  throw ApplicationFailure.nonRetryable(headline(outcome), FAILURE[outcome.status], closing);
}

export const wasCancelled = (outcome: Outcome): boolean =>
  outcome.status === 'rolled_back' && outcome.reason.kind === 'cancelled';

/** Failure messages bypass payload codecs, so the reason's own text stays in the details. */
export function headline({ status, reason, leftovers }: NotCommitted): string {
  const cause = `${inWords(reason.kind)}${reason.step ? ` at step ${reason.step}` : ''}`;
  return status === 'rolled_back'
    ? `The task was rolled back (${cause}).`
    : `The task stopped (${cause}), and ${leftovers.length} of its effects stay in place.`;
}
