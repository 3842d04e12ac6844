import { WorkflowExecutionAlreadyStartedError, type Client } from '@temporalio/client';
import { refOf } from '../core/keys.js';
import type { Ledger } from '../core/ledger.js';
import { LIMITS } from '../core/limits.js';
import { clip, oneLine } from '../core/text.js';
import type { StepView } from '../core/view.js';
import type { LateRollback, RollbackMemo } from '../protocol/envelope.js';
import { escaped } from '../protocol/markdown.js';
import { MEMO, ROLLBACK_WANTED_SIGNAL, ROLLBACK_WORKFLOW } from '../protocol/names.js';
import { RollbackRefused } from './errors.js';
import { readRun, type RunHistory } from './history.js';
import { unlessEnded } from './pages.js';
import { holds, latestRecord, latestRecords, rollbackId, runsOf, type TaskRecord } from './records.js';
import { statusOf, type StatusOptions } from './status.js';

export interface WhichTask {
  /** In a conversation, the id of any message of the request. Among the sagas of one workflow, its number from 1, or `<run id>/<number>`. */
  request?: string | number;
}

export interface RollbackPlan {
  /** `done` and `under_way` mean that there is a rollback already, and that asking for one only joins it. */
  state: 'possible' | 'under_way' | 'done';
  /** The workflow of that rollback. */
  workflowId?: string;
  /** Steps that were on their way when the workflow ended. They are settled first, and undone if they landed. */
  settle: StepView[];
  /** In the order in which they are undone. */
  undo: StepView[];
  /** Irreversible calls that went out. With any of these, the outcome is `partial`. */
  irreversible: StepView[];
  /** `keep` steps, and those that an operator left in an earlier late rollback. */
  kept: StepView[];
}

export async function previewRollback(
  client: Client,
  id: string,
  options: WhichTask & StatusOptions,
): Promise<RollbackPlan> {
  const { record, state, holder } = await locate(client, id, options);
  const { steps } = statusOf(record.history, record.ledger, options);
  const byNumber = new Map(steps.map((step) => [step.step, step]));
  const standing = record.ledger.landed.flatMap(({ step, state, waived }) => {
    const view = state === 'undone' ? undefined : byNumber.get(step);
    return view ? [{ view, stays: waived ? 'keep' : view.effect }] : [];
  });
  const having = (effect: StepView['effect']) =>
    standing.flatMap(({ view, stays }) => (stays === effect ? [view] : []));
  return {
    state,
    workflowId: holder,
    settle: steps.filter((step) => step.state === 'unknown' || step.state === 'sending'),
    undo: having('write').reverse(),
    irreversible: having('irreversible'),
    kept: having('keep'),
  };
}

/** Starts the late rollback of a task, or joins the one that there is. Returns the workflow that holds the task now. */
export async function startRollback(
  client: Client,
  id: string,
  { by, reason, ...which }: WhichTask & { by: string; reason: string },
): Promise<string> {
  for (const [name, text] of Object.entries({ by, reason })) {
    if (typeof text !== 'string' || !text.trim() || text.length > LIMITS.textLength) {
      throw new RollbackRefused(`A rollback needs "${name}", in at most ${LIMITS.textLength} characters.`);
    }
  }
  const { current, record, rollbacks, holder, asking, request } = await locate(client, id, which);
  if (holder !== undefined) return holder;
  const wish = { by, reason };
  const conversation = request === undefined ? undefined : { request };
  const { workflowId, isNew } = asking
    ? { workflowId: asking, isNew: false }
    : await startRollbackWorkflow(client, { current, record, rollbacks }, { request: wish, conversation });
  // A lock may have started it, also just now, and it would then wait to hear that it is wanted.
  if (!isNew) await client.workflow.getHandle(workflowId).signal(ROLLBACK_WANTED_SIGNAL, wish).catch(unlessEnded);
  return workflowId;
}

export async function startRollbackWorkflow(
  client: Client,
  { current, record, rollbacks }: { current: RunHistory; record: TaskRecord; rollbacks: RunHistory[] },
  why: Omit<LateRollback, 'origin'>,
): Promise<{ workflowId: string; isNew: boolean }> {
  const { origin, name, labels } = record.ledger.began;
  const unfinished = current.ledgers.all.filter(({ outcome }) => !outcome).map(({ began }) => refOf(began.origin));
  const whole = record.ledger.began.whole ?? unfinished.join() === refOf(origin);
  const workflowId = rollbackId(origin, rollbacks.length + 1);
  const argument: LateRollback = { origin, ...why };
  const memo: RollbackMemo = { taskId: origin.workflowId, name, labels, whole, beganAt: record.ledger.began.at };
  try {
    await client.workflow.start(ROLLBACK_WORKFLOW, {
      workflowId,
      taskQueue: current.taskQueue,
      args: [argument],
      memo: { [MEMO]: memo },
      staticSummary: escaped(`Rollback of ${origin.workflowId}`, 80).slice(0, 200),
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
    });
    return { workflowId, isNew: true };
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    return { workflowId, isNew: false };
  }
}

async function locate(client: Client, id: string, { request }: WhichTask) {
  const given = await readRun(client, id);
  const origin = given.rollbackOf;
  const current = origin ? await readRun(client, origin.workflowId) : given;
  const chosen = origin ? { origin, request: undefined } : await choose(client, current, request);

  const runs = await runsOf(client, current, holds(chosen.origin));
  const { record, rollbacks, forgotten } = await latestRecord(client, chosen.origin, runs);
  if (!record) throw new RollbackRefused(`Task "${id}" has not begun, or its history is no longer kept.`);
  const objection = forgotten ?? objectionToRollback(current, latestRecords(runs).get(refOf(chosen.origin)));
  if (objection) throw new RollbackRefused(objection);
  if (record.ledger.began.dryRun) throw new RollbackRefused(`"${id}" is a dry run, which wrote nothing.`);

  const open = rollbacks.find((run) => !run.closed);
  const asking = open && isUndecided(open) ? open.id : undefined;
  const underWay = asking ? undefined : open;
  const state = underWay ? 'under_way' : isFinal(record.ledger) ? 'done' : 'possible';
  // One of a workflow's several tasks has no handle of its own, so it gets a workflow that only repeats its outcome.
  const hasHandle = record.history.id !== current.id || record.ledger.began.whole;
  const holder = underWay?.id ?? (state === 'done' && hasHandle ? record.history.id : undefined);
  return { current, record, rollbacks, state, holder, asking, request: chosen.request } as const;
}

/** A lock started this rollback, and nobody has said yet whether to go on with it. */
const isUndecided = ({ start, rollbackWanted, ledgers }: RunHistory) =>
  !(start as Partial<LateRollback>).request &&
  !rollbackWanted &&
  !ledgers.all.some(({ decided }) => [...decided.values()].some(({ decision }) => decision.action === 'rollback'));

/** Nothing is left to undo, or an operator has had their say in a late rollback. */
export const isFinal = ({ outcome }: Ledger): boolean =>
  outcome !== undefined &&
  outcome.status !== 'committed' &&
  (outcome.status === 'rolled_back' || outcome.reason.kind === 'requested');

/** Two workflows must never act on one task at once. */
export function objectionToRollback(current: RunHistory, own: TaskRecord | undefined): string | undefined {
  if (current.closed) return undefined;
  if (current.isRecovering) {
    return `Workflow "${current.id}" was reset and is settling its tasks. Answer its question, or wait for its end.`;
  }
  // Its run may have timed out, and been followed by a retry.
  return own?.ledger.outcome || own?.history.closed
    ? undefined
    : `Task "${current.id}" is still running. Cancel it, and it rolls back.`;
}

async function choose(client: Client, current: RunHistory, wanted: string | number | undefined) {
  const { id, start } = current;
  // A saga's number starts again after continue-as-new, so alone it means one of the current run.
  const inCurrentRun = !start.conversation && !`${wanted}`.includes('/');
  const matches = (run: RunHistory) =>
    run.ledgers.all.filter(
      (ledger) =>
        (wanted === undefined || run.namesOf(ledger).includes(`${wanted}`)) &&
        (!inCurrentRun || run.startedAt === current.startedAt),
    );
  const runs = await runsOf(client, current, (run) => inCurrentRun || matches(run).length > 0);

  // Of two by one name, the earlier is in a run that a reset abandoned.
  const found = runs.flatMap((run) => matches(run).map(({ began }) => ({ run, ...began }))).sort((a, b) => a.at - b.at);
  const latest = found.at(-1);
  const isAlone = !start.conversation && found.every(({ origin }) => origin.ordinal === latest?.origin.ordinal);
  if (latest && (wanted !== undefined || latest.whole || isAlone)) {
    const text = latest.run.messages.get(refOf(latest.origin))?.[0]?.text;
    return { origin: latest.origin, request: start.conversation && clip(text ?? '', 200) };
  }

  const choices = runs.flatMap((run) => run.ledgers.all.flatMap((ledger) => run.namesOf(ledger).slice(0, 1)).reverse());
  if (choices.length === 0)
    throw new RollbackRefused(`"${id}" has no task that has begun, so there is nothing to undo.`);
  const what = start.conversation ? 'the id of one of its messages' : "the saga's number";
  const names = oneLine([...new Set(choices)].slice(0, 10).join(', '));
  const problem = wanted === undefined ? 'can hold several tasks' : `has no single request ${JSON.stringify(wanted)}`;
  throw new RollbackRefused(`"${id}" ${problem}. Name the request by ${what}. The latest: ${names}.`);
}
