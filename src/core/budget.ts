import { LIMITS } from './limits.js';
import { effectOf, type Step } from './step.js';
import { sizeInHistory, sizeOf } from './values.js';

export interface Usage {
  events: number;
  bytes: number;
}

const MiB = 1024 * 1024;

// Temporal terminates a workflow at 51,200 events or 50 MiB. What lies above these marks is left for operators.
const FOR_NEW_WORK: Usage = { events: 40_000, bytes: 40 * MiB };
const FOR_RETRIES: Usage = { events: 45_000, bytes: 45 * MiB };

/** An attempt that fails, an escalation, its decision, and a second attempt. */
export const WORST_ROUND: Usage = { events: 40, bytes: 24 * 1024 };
const EVENTS_PER_TIMER = 5;
const NOTHING: Usage = { events: 0, bytes: 0 };

/** What a step may still add to history if it is to be settled and, where it has to be, undone. */
function owedBy(step: Step, contextBytes: number): Usage {
  const captured = !step.policy?.capture ? 0 : step.before ? sizeInHistory(step.before.state) : LIMITS.valueBytes;
  const rounds = (count: number, resultBytes: number): Usage => ({
    events: count * WORST_ROUND.events,
    bytes: count * (WORST_ROUND.bytes + 2 * (sizeOf(step.input) + captured + contextBytes)) + resultBytes,
  });
  const effect = effectOf(step);
  if (step.state === 'applied' || step.state === 'undoing') {
    return effect === 'write' ? rounds(1, 2 * sizeInHistory(step.output)) : NOTHING;
  }
  if (!['pending', 'held', 'sending'].includes(step.state)) return NOTHING;
  if (step.policy?.hold) return rounds(2, LIMITS.heldResultBytes);
  return effect === 'write' ? rounds(2, 3 * LIMITS.valueBytes + captured) : rounds(1, LIMITS.valueBytes);
}

/** The room in one workflow's history, shared by all of its tasks. */
export class Budget {
  stepsInFlight = 0;
  /** The bytes of results in external storage, all of which a replay has to fetch. */
  offloaded = 0;
  private used: Usage;
  private readonly owed: Usage = { ...NOTHING };
  private readonly reserved = new Map<Step, Usage>();

  constructor(used: Usage = NOTHING) {
    this.used = used;
  }

  observe({ events, bytes }: Usage): void {
    this.used = { events: Math.max(events, this.used.events), bytes: Math.max(bytes, this.used.bytes) };
  }

  /** A timer reports no size, as an activity does. */
  countTimer(): void {
    this.used = { ...this.used, events: this.used.events + EVENTS_PER_TIMER };
  }

  countOffloaded(bytes: number): void {
    this.offloaded += bytes;
  }

  /** Sets aside what the step needs in its present state. */
  reserve(step: Step, contextBytes: number): void {
    this.set(step, owedBy(step, contextBytes));
  }

  release(step: Step): void {
    this.set(step, NOTHING);
  }

  hasGrownPast({ events, bytes }: Usage): boolean {
    return this.used.events > events || this.used.bytes + this.offloaded > bytes;
  }

  get hasRoomForNewWork(): boolean {
    return this.within(FOR_NEW_WORK);
  }

  get hasRoomForRetries(): boolean {
    return this.within(FOR_RETRIES);
  }

  private set(step: Step, usage: Usage): void {
    const before = this.reserved.get(step) ?? NOTHING;
    this.owed.events += usage.events - before.events;
    this.owed.bytes += usage.bytes - before.bytes;
    if (usage === NOTHING) this.reserved.delete(step);
    else this.reserved.set(step, usage);
  }

  private within(limit: Usage): boolean {
    return this.used.events + this.owed.events <= limit.events && this.used.bytes + this.owed.bytes <= limit.bytes;
  }
}
