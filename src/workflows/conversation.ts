import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  defineSignal,
  log,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Usage } from '../core/budget.js';
import { objectionToLetter } from '../core/letters.js';
import { canonical } from '../core/readable.js';
import { isRecord } from '../core/values.js';
import type { Posted } from '../protocol/envelope.js';
import { FAILURE, MESSAGE_SIGNAL, NOTICE_SIGNAL } from '../protocol/names.js';
import type { AgentRun } from './agent-run.js';
import { runState } from './run-state.js';

/** Short, since each sender reads the current run's history to find its reply. */
const LONG_HISTORY: Usage = { events: 500, bytes: 4 * 1024 * 1024 };

const ENDS_AFTER_SILENCE = '30 days';

/** Serves a conversation's requests one after another, each as a task of its own. */
export async function converse(run: AgentRun): Promise<void> {
  const { desk, start } = run;
  const scope = CancellationScope.current();
  setHandler(defineSignal<[unknown]>(MESSAGE_SIGNAL), (posted) => {
    const objection = objectionToPosted(posted, run);
    if (objection) log.warn(`Ignored a message: ${objection}.`);
    else desk.receive((posted as Posted).letter);
  });
  setHandler(
    defineSignal<[unknown]>(NOTICE_SIGNAL),
    (text) => void (typeof text === 'string' && desk.leaveNotice(text)),
  );

  for (let first = !start.carried; ; first = false) {
    const hasWork = () => desk.hasMail || run.resumed !== undefined;
    if (!hasWork()) await condition(hasWork, ENDS_AFTER_SILENCE).catch(() => undefined);
    if (!hasWork() || (scope.consideredCancelled && !run.resumed)) break;

    try {
      // Awaited, or the reply would be held up by the next request's first model call.
      await (await run.serve()).ports.flush();
    } catch (error) {
      // A worker that lacks the agent for a while must not end a conversation that is under way.
      if (first || !(error instanceof ApplicationFailure) || error.type !== FAILURE.refused) throw error;
      log.warn(String(error.details?.[0]));
      desk.refuseInbox();
    }
    await runState().published();
    if (!scope.consideredCancelled && runState().budget.hasGrownPast(LONG_HISTORY)) await carryOver(run);
  }

  await runState().published();
  if (scope.consideredCancelled) throw new CancelledFailure('The conversation was cancelled.');
}

/** A conversation that could not go on in a new run would end at the limit, so its oldest turns give way. */
async function carryOver(run: AgentRun): Promise<void> {
  const { memory } = run;
  await run.continueWith();
  memory.pages = [];
  do {
    memory.transcript.splice(0, Math.ceil(memory.transcript.length / 2));
    memory.digest ??= 'Older turns have been removed to save room.';
    await run.continueWith();
  } while (memory.transcript.length > 0);
}

/** One id may be tried by callers with different contexts, and only the one who began it is heard. */
function objectionToPosted(posted: unknown, { start }: AgentRun): string | undefined {
  try {
    if (!isRecord(posted)) return 'it is not an object';
    const { agent, context, letter } = posted as unknown as Posted;
    if (agent !== workflowInfo().workflowType) return 'it is for another agent';
    if (canonical(context ?? {}) !== canonical(start.context ?? {})) return 'it has another context';
    return objectionToLetter(letter);
  } catch {
    return 'it cannot be read';
  }
}
