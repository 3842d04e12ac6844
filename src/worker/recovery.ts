import type { Client } from '@temporalio/client';
import { execution } from '../activities/temporal-activities.js';
import { readRun, type RunHistory } from '../client/history.js';
import { unlessEnded } from '../client/pages.js';
import { holds, latestRecord, latestRecords, rollbacksOf, runsOf, stillOfConcern } from '../client/records.js';
import { isFinal, objectionToRollback } from '../client/rollback.js';
import { refOf } from '../core/keys.js';
import type { Ledger } from '../core/ledger.js';
import { pagesToInherit } from '../core/takeover.js';
import type { RequestOf, ResultOf, RollbackMark } from '../protocol/envelope.js';
import { ROLLBACK_SIGNAL } from '../protocol/names.js';

/** Finds out whether the runs that a reset abandoned sent anything that the new run does not know of. */
export async function checkReset(client: Client): Promise<ResultOf<'checkReset'>> {
  const { workflowId, runId } = execution();
  const own = await readRun(client, workflowId, runId);
  const runs = await runsOf(client, own);
  await Promise.all(
    runs.flatMap((run) => [...run.resets.questions].map((question) => endQuestion(client, ...question))),
  );
  const isLost = (write: bigint) => write >= own.startedAt && !own.resets.writes.has(write);
  const open = own.ledgers.all.filter(({ outcome }) => !outcome);
  const unsafe =
    own.resets.cutAWriteShort ||
    runs.some((run) => [...run.resets.writes].some(isLost)) ||
    (await Promise.all(open.map((ledger) => wasTakenOver(client, ledger)))).includes(true);

  const lead = runs.flatMap((run) => run.ledgers.all).reduce((most, { version }) => Math.max(most, version), 0) + 1;
  const due =
    unsafe &&
    stillOfConcern(
      runs,
      open.map(({ began }) => began.origin),
    );
  return { verdict: { runId, lead, takeOver: due ? due.map(({ ledger }) => ledger.began.origin) : undefined } };
}

/** Whether another workflow has, or is about to have, a later copy of this one's ledger. */
async function wasTakenOver(client: Client, { began: { origin }, version }: Ledger): Promise<boolean> {
  const { workflowId } = execution();
  const rollbacks = await rollbacksOf(client, origin);
  if (workflowId === origin.workflowId) return rollbacks.length > 0;

  const original = await readRun(client, origin.workflowId);
  const theirs = latestRecords(await runsOf(client, original, holds(origin))).get(refOf(origin));
  return rollbacks.at(-1)?.id !== workflowId || original.isRecovering || (theirs?.ledger.version ?? 0) > version;
}

const endQuestion = (client: Client, id: string, firstExecutionRunId: string) =>
  client.workflow.getHandle(id, undefined, { firstExecutionRunId }).terminate('Its task was reset.').catch(unlessEnded);

type Loaded = ReturnType<typeof pagesToInherit> | { refusal: string };

/** A load's last page may never be asked for here: its workflow can be terminated, or go to another worker. */
const NEXT_PAGE_WITHIN = 30_000;

/** Reads the ledgers that a run takes over, a page at a time. */
export class Loader {
  /** Or each page of a large ledger would read its whole history again. */
  private readonly underWay = new Map<string, { loaded: Loaded; expiry: NodeJS.Timeout }>();

  constructor(private readonly indexed: () => Promise<boolean>) {}

  async load(client: Client, request: RequestOf<'load'>): Promise<ResultOf<'load'>> {
    const id = `${execution().runId} ${refOf(request.origin)}`;
    const loaded = this.underWay.get(id)?.loaded ?? (await this.read(client, request));
    if ('refusal' in loaded) return loaded;
    this.forget(id);
    if (request.page < loaded.length - 1)
      this.underWay.set(id, { loaded, expiry: setTimeout(() => this.forget(id), NEXT_PAGE_WITHIN).unref() });
    const entry = loaded[request.page];
    if (!entry) throw new Error(`The ledger has no page ${request.page}.`);
    return { entries: [entry] };
  }

  private forget(id: string): void {
    clearTimeout(this.underWay.get(id)?.expiry);
    this.underWay.delete(id);
  }

  /**
   * A late rollback and a reset each look for the other only once they exist themselves, so at least one of them sees
   * the other. The rollback then gives way, or the reset waits.
   */
  private async read(client: Client, { origin, late, page }: RequestOf<'load'>): Promise<Loaded> {
    const { workflowId } = execution();
    const current = await readRun(client, origin.workflowId);
    const runs = await runsOf(client, current, holds(origin));
    const { record, rollbacks, forgotten } = await latestRecord(client, origin, runs);
    if (!record) return { refusal: `The history of task "${origin.workflowId}" is no longer kept.` };
    if (forgotten) return { refusal: forgotten };

    const isRival = ({ id, closed }: RunHistory) => id !== workflowId && !closed;
    if (workflowId === origin.workflowId) {
      if (rollbacks.some(isRival)) throw new Error('A rollback of the task is under way. Waiting for its end.');
    } else if (page === 0) {
      const refusal =
        rollbacks.at(-1)?.id !== workflowId || rollbacks.some(isRival)
          ? 'Another rollback has this task. Start one with `backstitch rollback`.'
          : objectionToRollback(current, latestRecords(runs).get(refOf(origin)));
      if (refusal) return { refusal };
      const mark: RollbackMark = { ref: refOf(origin), firstRunId: rollbacks.at(-1)?.firstRunId ?? '' };
      if (!current.closed) await client.workflow.getHandle(current.id).signal(ROLLBACK_SIGNAL, mark).catch(unlessEnded);
    }

    const entries = pagesToInherit(
      record.ledger,
      record.history.closedAt ?? Date.now(),
      !late || isFinal(record.ledger),
    );
    entries[0].began = { ...entries[0].began, indexed: (await this.indexed()) || undefined };
    return entries;
  }
}
