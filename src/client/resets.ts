import type { ResetVerdict } from '../protocol/envelope.js';

/** What one run's history says of its writes, and of the resets that it came of. */
export class Resets {
  /** The runs from which it was reset. */
  readonly abandonedRuns: string[] = [];
  /** When each write was scheduled, in nanoseconds. A reset copies the events before it with their times. */
  readonly writes = new Set<bigint>();
  /** A write was on its way at the point of the latest reset. */
  cutAWriteShort = false;
  /** Absent until a worker has checked the latest reset. */
  verdict?: ResetVerdict;
  /** The questions' workflows that it started and has not seen end, by id. A reset leaves them running. */
  readonly questions = new Map<string, string>();
  latestAt = 0;
  private readonly inFlight = new Set<number>();

  onWrite(eventId: number, time: bigint): void {
    this.writes.add(time);
    this.inFlight.add(eventId);
  }

  onActivityEnd(scheduledEventId: number): void {
    this.inFlight.delete(scheduledEventId);
  }

  onReset(baseRunId: string, time: number): void {
    this.latestAt = time;
    this.abandonedRuns.push(baseRunId);
    this.cutAWriteShort = this.inFlight.size > 0;
    this.verdict = undefined;
  }
}
