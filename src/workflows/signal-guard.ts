import { defaultPayloadConverter, type WorkflowInterceptorsFactory } from '@temporalio/workflow';
import { DECISION_SIGNAL } from '../protocol/names.js';

/** The SDK fails every workflow task from then on if it cannot decode a signal. Such a decision is emptied instead. */
export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [
    {
      activate(input, next) {
        for (const { signalWorkflow: signal } of input.activation.jobs ?? []) {
          if (signal?.signalName !== DECISION_SIGNAL) continue;
          try {
            for (const payload of signal.input ?? []) defaultPayloadConverter.fromPayload(payload);
          } catch {
            signal.input = [];
          }
        }
        next(input);
      },
    },
  ],
});
