import {
  ApplicationFailure,
  ContinueAsNew,
  setCurrentDetails,
  type ActivityInput,
  type LocalActivityInput,
  type WorkflowInboundCallsInterceptor,
  type WorkflowInterceptorsFactory,
  type WorkflowInternalsInterceptor,
  type WorkflowOutboundCallsInterceptor,
} from '@temporalio/workflow';
import { getActivator } from '@temporalio/workflow/internal';
import { LOCK_SIGNAL } from '../protocol/locks.js';
import { ACTIVITY_PREFIX, DECISION_SIGNAL, MESSAGE_SIGNAL, NOTICE_SIGNAL } from '../protocol/names.js';
import { isTask } from './dispatch.js';
import { pageOf } from './page.js';
import { isDryRun, rollBackOpenTasks, runState, runStateIfAny, whenResetIsUnsafe } from './run-state.js';
import { recoverFromReset } from './takeover.js';

/** A workflow that closed over an open task would leave its writes behind. */
const noTaskLeftOpen: WorkflowInboundCallsInterceptor = {
  async execute(input, next) {
    const failIfAnyWasOpen = async () => {
      if (!(await rollBackOpenTasks())) return;
      throw ApplicationFailure.nonRetryable(
        'The workflow ended while a task was running, so that was rolled back. An await is missing.',
      );
    };
    let result: unknown;
    try {
      result = await next(input);
    } catch (error) {
      await (error instanceof ContinueAsNew ? failIfAnyWasOpen() : rollBackOpenTasks());
      throw error;
    }
    await failIfAnyWasOpen();
    return result;
  },
};

/** Neither a result nor a new run may come of code that a reset has misled. */
const safeAfterReset: WorkflowInboundCallsInterceptor = {
  execute: (input, next) =>
    new Promise((resolve, reject) => {
      const finish = (work: Promise<unknown>, epoch: number) =>
        void work.finally(() => runStateIfAny()?.resetGuard.barrier(epoch)).then(resolve, reject);
      whenResetIsUnsafe((origins) => finish(recoverFromReset(origins), runState().resetGuard.epoch));
      finish(next(input), 0);
    }),
};

const METADATA_QUERY = '__temporal_workflow_metadata';

const beforeEachActivation: WorkflowInternalsInterceptor = {
  activate(input, next) {
    const run = runStateIfAny();
    const jobs = input.activation.jobs ?? [];
    const queries = jobs.flatMap(({ queryWorkflow }) => queryWorkflow?.queryType ?? []);
    if (queries.length === 0) run?.resetGuard.look();
    // The page is made only when someone looks at it.
    const ledger = queries.includes(METADATA_QUERY) && run?.signposts.current;
    if (ledger) setCurrentDetails(pageOf(ledger));
    next(input);
  },
};

const SIGNALS = [DECISION_SIGNAL, MESSAGE_SIGNAL, NOTICE_SIGNAL, LOCK_SIGNAL.reply];

/** The SDK fails every workflow task from then on if it cannot decode a signal. Such a one is emptied instead. */
const noUndecodableSignal: WorkflowInternalsInterceptor = {
  activate(input, next) {
    for (const { signalWorkflow: signal } of input.activation.jobs ?? []) {
      if (!signal || !SIGNALS.includes(signal.signalName ?? '')) continue;
      try {
        // The SDK has no public way to the converter that the bundle was built with.
        const { payloadConverter, info } = getActivator();
        const context = { type: 'workflow', namespace: info.namespace, workflowId: info.workflowId } as const;
        for (const payload of signal.input ?? []) payloadConverter.fromPayload(payload, context);
      } catch {
        signal.input = [];
      }
    }
    next(input);
  },
};

/** By default Temporal terminates a child when its parent closes, which would leave a task's writes behind. */
const childTasksRollBack: WorkflowOutboundCallsInterceptor = {
  startChildWorkflowExecution(input, next) {
    const { workflowType, options } = input;
    if (options.parentClosePolicy || !isTask(workflowType, options)) return next(input);
    return next({ ...input, options: { ...options, parentClosePolicy: 'REQUEST_CANCEL' } });
  },
};

function unlessDryRun<Input, Result>(what: string, isOwn: (input: Input) => boolean = () => false) {
  return (input: Input, next: (input: Input) => Result): Result => {
    if (!isDryRun() || isOwn(input)) return next(input);
    throw ApplicationFailure.nonRetryable(`A dry run cannot ${what}, since only the effects of tools are known.`);
  };
}

const isOwnActivity = ({ activityType }: { activityType: string }) => activityType.startsWith(ACTIVITY_PREFIX);

/** Workflow code can reach the world without a tool. */
const dryRunsUseOnlyTools: WorkflowOutboundCallsInterceptor = {
  scheduleActivity: unlessDryRun<ActivityInput, Promise<unknown>>('run an activity', isOwnActivity),
  scheduleLocalActivity: unlessDryRun<LocalActivityInput, Promise<unknown>>('run an activity', isOwnActivity),
  startChildWorkflowExecution: unlessDryRun('start a child workflow'),
  signalWorkflow: unlessDryRun('signal a workflow'),
  startNexusOperation: unlessDryRun('start a Nexus operation'),
};

export const interceptors: WorkflowInterceptorsFactory = () => ({
  inbound: [safeAfterReset, noTaskLeftOpen],
  outbound: [dryRunsUseOnlyTools, childTasksRollBack],
  internals: [noUndecodableSignal, beforeEachActivation],
});
