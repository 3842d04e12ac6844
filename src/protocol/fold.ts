import type { Entry } from '../core/entries.js';
import { apply, openLedger, type Ledger } from '../core/ledger.js';
import type { Outcome } from '../core/outcome.js';
import type { Encoded } from '../core/values.js';
import { FORMAT, isEnvelope, type Carried, type Closing, type Envelope } from './envelope.js';

function checkFormat({ backstitch }: Envelope): void {
  if (backstitch > FORMAT) {
    throw new Error(
      `The task is stored in format ${backstitch}, and this Backstitch reads up to ${FORMAT}. Upgrade it.`,
    );
  }
}

/** The outcome in a workflow's result or failure details, if that is a closing payload. */
export function outcomeIn(payload: unknown): Outcome<Encoded> | undefined {
  if (!isEnvelope(payload) || !('status' in payload)) return undefined;
  checkFormat(payload);
  const closing = payload as Closing;
  const remains = { kept: closing.kept, leftovers: closing.leftovers, unsent: closing.unsent, failed: closing.failed };
  return closing.status === 'committed'
    ? { status: closing.status, output: closing.output, ...remains }
    : { status: closing.status, reason: closing.reason, ...remains };
}

export type OnEntry = (entry: Entry, ledger: Ledger | undefined) => void;

/** The ledgers of one run's tasks, folded from its payloads in the order of history. */
export class Ledgers {
  private readonly byOrdinal = new Map<number, Ledger>();

  /** `onEntry` sees each entry just after it has been folded in. */
  constructor(private readonly onEntry?: OnEntry) {}

  get all(): Ledger[] {
    return [...this.byOrdinal.values()];
  }

  read(payload: unknown): void {
    if (!isEnvelope(payload)) return;
    checkFormat(payload);
    const outcome = outcomeIn(payload);
    const resumed = (payload as Partial<Carried>).request?.entry;
    for (const entry of resumed ? [resumed] : (payload.entries ?? [])) {
      this.fold(payload.task, outcome && entry.type === 'ended' ? { type: 'ended', outcome } : entry);
    }
  }

  /** For the ledgers that a reset has made untrue. */
  clear(): void {
    this.byOrdinal.clear();
  }

  private fold(ordinal: number, entry: Entry): void {
    const ledger = this.byOrdinal.get(ordinal);
    if (entry.type === 'began' || entry.type === 'resumed') this.byOrdinal.set(ordinal, openLedger(entry));
    else if (ledger && ledger.phase !== 'ended') apply(ledger, entry);
    // A user's workflow may close with the payload of a child task, which is no part of its own ledgers.
    else if (entry.type !== 'said') return;
    this.onEntry?.(entry, this.byOrdinal.get(ordinal));
  }
}
