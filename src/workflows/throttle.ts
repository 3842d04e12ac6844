import { condition } from '@temporalio/workflow';
import { LIMITS } from '../core/limits.js';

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
  private localsRunning = 0;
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

  local<T>(start: () => Promise<T>, sizeOf: (result: T) => number): Promise<T> {
    return this.admit(LARGEST_LOCAL_RESULT, async () => {
      this.localsRunning++;
      try {
        const result = await start();
        this.produced += Math.min(sizeOf(result), LARGEST_LOCAL_RESULT - OVERHEAD);
        return result;
      } finally {
        this.produced += OVERHEAD;
        this.localsRunning--;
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

  private async admit<T>(bytes: number, start: () => Promise<T>): Promise<T> {
    const fits = () =>
      this.produced - this.sent + this.localsRunning * LARGEST_LOCAL_RESULT + bytes <= BYTES_PER_WORKFLOW_TASK;
    const started = this.queue.then(async () => {
      while (!fits()) {
        if (this.localsRunning === 0) await this.flushing(this.fence);
        else await condition(() => fits() || this.localsRunning === 0);
      }
      // Wrapped, so that the queue waits for the start and not for the result.
      return { result: start() };
    });
    this.queue = started.catch(() => undefined);
    return (await started).result;
  }
}
