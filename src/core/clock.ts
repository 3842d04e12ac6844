import ms from 'ms';
import { isOver } from './scope.js';
import type { Task } from './task.js';

/** A task's deadline. The clock stands still while the task waits for a person. */
export class Clock {
  private runningSince?: number;

  constructor(
    private readonly task: Task,
    readonly deadline: number | undefined,
    private spent = 0,
  ) {}

  get elapsed(): number {
    return this.spent + (this.runningSince === undefined ? 0 : this.task.ports.now() - this.runningSince);
  }

  /** Stops the task at its deadline, and returns once that no longer matters. */
  async keep(): Promise<void> {
    const { deadline, task } = this;
    const { ports, ledger } = task;
    const over = () => isOver(ledger);
    const waiting = () => ledger.open.size > 0 || ledger.listening;

    while (deadline !== undefined && !over()) {
      this.runningSince = ports.now();
      if (this.spent >= deadline || !(await ports.wait(() => over() || waiting(), deadline - this.spent))) {
        task.stop({
          kind: 'deadline',
          message: `The task ran past its deadline of about ${ms(deadline, { long: true })}.`,
        });
        return;
      }
      this.spent = this.elapsed;
      this.runningSince = undefined;
      await ports.wait(() => over() || !waiting());
    }
  }
}
