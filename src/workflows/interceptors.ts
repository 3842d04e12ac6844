import {
  ApplicationFailure,
  ContinueAsNew,
  defaultPayloadConverter,
  type WorkflowInboundCallsInterceptor,
  type WorkflowInterceptorsFactory,
  type WorkflowInternalsInterceptor,
} from '@temporalio/workflow';
import { DECISION_SIGNAL, MESSAGE_SIGNAL } from '../protocol/names.js';
import { rollBackOpenTasks } from './run-state.js';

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

/** The SDK fails every workflow task from then on if it cannot decode a signal. Such a one is emptied instead. */
const noUndecodableSignal: WorkflowInternalsInterceptor = {
  activate(input, next) {
    for (const { signalWorkflow: signal } of input.activation.jobs ?? []) {
      if (signal?.signalName !== DECISION_SIGNAL && signal?.signalName !== MESSAGE_SIGNAL) continue;
      try {
        for (const payload of signal.input ?? []) defaultPayloadConverter.fromPayload(payload);
      } catch {
        signal.input = [];
      }
    }
    next(input);
  },
};

export const interceptors: WorkflowInterceptorsFactory = () => ({
  inbound: [noTaskLeftOpen],
  internals: [noUndecodableSignal],
});
