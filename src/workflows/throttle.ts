import { condition } from '@temporalio/workflow';
import { LIMITS } from '../core/limits.js';
import { sizeOf } from '../core/values.js';

/** A workflow task that sends the server 4 MB gets its workflow terminated. The rest is left for codecs. */
const BYTES_PER_WORKFLOW_TASK = 2.5 * 1024 * 1024;

/** Charged on top of each payload, which also bounds the number of commands. */
const OVERHEAD = 4096;
const LARGEST_LOCAL_RESULT = LIMITS.valueBytes + LIMITS.contextBytes + LIMITS.summaryBytes + 2 * OVERHEAD;

/** Temporal takes no larger payload, so whatever is larger is in external storage. */
const LARGEST_INPUT = 2 * 1024 * 1024;

/**
 * Keeps the activity inputs and local results of one workflow task within budget, and starts activities in the order
 * in which they were asked for, which is the order of their entries.
 */
export class Throttle {
  private produced = 0;
  /** How much of `produced` is known to have reached the server. */
  private sent = 0;
  /** For the results of the local activities that are running. */
  private reserved = 0;
  private waiting = 0;
  private queue: Promise<unknown> = Promise.resolve();

  /** `fence` runs a regular activity, which ends the workflow task. */
  constructor(private readonly fence: () => Promise<unknown>) {}

  regular<T>(inputBytes: number, start: () => Promise<T>): Promise<T> {
    const bytes = Math.min(inputBytes, LARGEST_INPUT) + OVERHEAD;
    return this.admit(bytes, () => {
      this.produced += bytes;
      return this.flushing(start);
    });
  }

  /** `values` is how many values of the largest size its result can hold. */
  local<T>(values: number, start: () => Promise<T>): Promise<T> {
    const largest = values * LARGEST_LOCAL_RESULT;
    return this.admit(largest, async () => {
      this.reserved += largest;
      try {
        const result = await start();
        this.produced += Math.min(sizeOf(result), largest - OVERHEAD);
        return result;
      } finally {
        this.produced += OVERHEAD;
        this.reserved -= largest;
      }
    });
  }

  private async flushing<T>(start: () => Promise<T>): Promise<T> {
    const upTo = this.produced;
    try {
      return await start();
    } finally {
      this.sent = Math.max(this.sent, upTo);
    }
  }

  private admit<T>(bytes: number, start: () => Promise<T>): Promise<T> {
    // The SDK does work for every promise, so the usual case makes none.
    return this.waiting === 0 && this.fits(bytes) ? start() : this.enqueue(bytes, start);
  }

  private fits(bytes: number): boolean {
    return this.produced - this.sent + this.reserved + bytes <= BYTES_PER_WORKFLOW_TASK;
  }

  private async enqueue<T>(bytes: number, start: () => Promise<T>): Promise<T> {
    this.waiting++;
    const started = this.queue.then(async () => {
      try {
        while (!this.fits(bytes)) {
          if (this.reserved === 0) await this.flushing(this.fence);
          else await condition(() => this.fits(bytes) || this.reserved === 0);
        }
      } finally {
        this.waiting--;
      }
      // Wrapped, so that the queue waits for the start and not for the result.
      return { result: start() };
    });
    this.queue = started.catch(() => undefined);
    return (await started).result;
  }
}
