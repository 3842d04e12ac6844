import { CancellationScope, patched, scheduleActivity, workflowInfo } from '@temporalio/workflow';
import { OF_NO_TASK, type ResetVerdict, type ResultOf } from '../protocol/envelope.js';
import { ACTIVITY } from '../protocol/names.js';
import { READ_HISTORY_OPTIONS } from './activity-options.js';

/**
 * A reset drops the end of a history, and with it writes that have landed and compensations that have run. After one,
 * the tasks wait until a worker has read the abandoned runs. If those sent anything that this run does not know of, the
 * tasks never go on, and `onVerdict` gets the ones to take over. Each such verdict begins a new epoch.
 */
export class ResetGuard {
  epoch = 0;
  private checks = 0;
  private checkedRun = workflowInfo().originalExecutionRunId;
  private checking?: Promise<void>;

  constructor(private readonly onVerdict: (verdict: ResetVerdict) => void) {}

  /** For the start of every activation. */
  look(): void {
    const { runId, unsafe } = workflowInfo();
    // A replay has one run id from its first event on. There, only the patch tells the moment of a reset.
    const mayBeReset = unsafe.isReplaying || runId !== this.checkedRun;
    if (this.checking || !mayBeReset || !patched(`backstitch.reset.${this.checks}`)) return;
    this.checks++;
    this.checking = CancellationScope.nonCancellable(async () => {
      const { verdict } = await scheduleActivity<ResultOf<'checkReset'>>(
        ACTIVITY.checkReset,
        [OF_NO_TASK],
        READ_HISTORY_OPTIONS,
      );
      this.checkedRun = verdict.runId;
      this.checking = undefined;
      if (verdict.takeOver) this.epoch++;
      this.onVerdict(verdict);
      this.look();
    });
  }

  /** What work that began in `epoch` has to wait for before it acts or ends. Undefined if nothing, as is usual. */
  barrier(epoch: number): Promise<void> | undefined {
    return epoch === this.epoch ? this.checking?.then(() => this.barrier(epoch)) : new Promise(() => undefined);
  }
}
