import murmur from 'imurmurhash';

const MAX_EVENTS = 200_000;

/** A number from 0 to 1 that depends on the seed and the label alone, so that one more fault moves nothing else. */
export const chance = (seed: number, label: string): number => murmur(`${seed} ${label}`).result() / 2 ** 32;

/** The virtual clock. It runs one event at a time, and stands still while that does real work. */
export class Timeline {
  readonly start = Date.now();
  now = this.start;
  private readonly queue: { at: number; action: () => unknown }[] = [];

  at(at: number, action: () => unknown): void {
    this.queue.splice(this.queue.findLastIndex((event) => event.at <= at) + 1, 0, { at, action });
  }

  after(milliseconds: number, action: () => unknown): void {
    this.at(this.now + milliseconds, action);
  }

  /** Returns when nothing more can happen. */
  async run(): Promise<void> {
    for (let count = 0, event; (event = this.queue.shift()); count++) {
      if (count > MAX_EVENTS) throw new Error(`The simulated task was still running after ${MAX_EVENTS} events.`);
      this.now = Math.max(this.now, event.at);
      await event.action();
    }
  }
}
