import type { Client } from '@temporalio/client';
import { NOT_SENT } from '../core/dry-run.js';
import type { Reason } from '../core/entries.js';
import type { Ledger } from '../core/ledger.js';
import type { Outcome } from '../core/outcome.js';
import type { Effect } from '../core/policy.js';
import { PREVIEW_MISSING } from '../core/values.js';
import { TaskInterrupted, TaskRefused } from './errors.js';
import { readRun } from './history.js';
import { Presenter, statusOf, type StatusOptions } from './status.js';
import { closingOf } from './waiting.js';

export interface PlannedCall {
  step: number;
  tool: string;
  effect: Exclude<Effect, 'read'>;
  input: unknown;
  /** What its tool's `capture` read. */
  before?: unknown;
  /** Whose yes it would wait for. */
  needs: ('approval' | 'confirmation')[];
  /** The task would undo it again. */
  undone: boolean;
}

type Ending<Output> =
  | { status: 'would_commit'; output: Output }
  /** `incomplete` means that a saga, or perhaps `verify`, needed the result of a write that has no `preview`. */
  | { status: 'would_roll_back' | 'incomplete'; reason: Reason };

export type Plan<Output = unknown> = Ending<Output> & {
  /** For `show`. */
  id: string;
  /** The one that it got by weight, if the agent has any. */
  variant?: string;
  /** Every call other than a read that would be sent, in order. */
  writes: PlannedCall[];
  /** Those of them that no rollback would take back: the irreversible ones, and `keep` steps. */
  permanent: PlannedCall[];
};

/** Waits for a dry run to end. */
export async function planOf<Output>(client: Client, id: string, options: StatusOptions): Promise<Plan<Output>> {
  await closingOf(client, id);
  const history = await readRun(client, id);
  const ledger = history.ledgers.all.at(-1);
  if (history.refusal) throw new TaskRefused(`The dry run was refused. ${history.refusal}`);
  if (!ledger?.outcome)
    throw new TaskInterrupted(
      `The dry run "${id}" ${history.closed} with no plan.`,
      statusOf(history, ledger, options),
    );

  const shown = new Presenter(ledger, options);
  const ending = endingOf(ledger, shown.outcome<Output>(ledger.outcome));
  // An incomplete run rolls back for want of a result, which a real one would have.
  const writes = writesIn(ledger, shown).map((call) => ({
    ...call,
    undone: call.undone && ending.status !== 'incomplete',
  }));
  const permanent = writes.filter(({ effect }) => effect !== 'write');
  return { id, variant: ledger.began.variant, ...ending, writes, permanent };
}

function endingOf<Output>(ledger: Ledger, outcome: Outcome<Output>): Ending<Output> {
  const cutShort = ledger.steps.find(({ delivery }) => delivery.problem?.code === PREVIEW_MISSING)?.delivery.problem;
  if (cutShort) return { status: 'incomplete', reason: { kind: 'error', message: cutShort.message } };
  if (outcome.status === 'committed') return { status: 'would_commit', output: outcome.output };
  const { reason } = outcome;
  const wasBlind = reason.kind === 'verify' && ledger.landed.some(({ output }) => output === NOT_SENT);
  return { status: wasBlind || reason.code === PREVIEW_MISSING ? 'incomplete' : 'would_roll_back', reason };
}

function writesIn(ledger: Ledger, shown: Presenter): PlannedCall[] {
  const asked = new Set([...ledger.decided.values()].map(({ question }) => `${question.kind} ${question.step}`));
  return ledger.landed.map((source) => {
    const { step, tool, effect, input, before, state, within } = shown.step(source);
    const isAsked = (kind: string) => asked.has(`${kind} ${step}`) || asked.has(`${kind} ${within}`);
    const needs = (['confirmation', 'approval'] as const).filter(isAsked);
    return { step, tool, effect: effect as PlannedCall['effect'], input, before, needs, undone: state === 'undone' };
  });
}
