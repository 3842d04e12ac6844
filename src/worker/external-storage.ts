import { activityInfo } from '@temporalio/activity';
import { defaultPayloadConverter, type ExternalStorage } from '@temporalio/common';
import type { Log } from '../activities/log.js';
import type { Host } from '../activities/host.js';
import { LIMITS } from '../core/limits.js';

/** A large result is accepted only if it is sure to stay out of history, whose budgets count on that. */
export function offloadingTo(storage: ExternalStorage | undefined, log: Log): Host['offloads'] {
  if (!storage) return undefined;
  if (storage.payloadSizeThreshold > LIMITS.valueBytes) {
    const limit = LIMITS.valueBytes;
    log.warn(
      { limit },
      "results keep their usual limit, since the external storage's payloadSizeThreshold is above it",
    );
    return undefined;
  }
  return (value) => {
    const { namespace, workflowExecution, workflowType: type } = activityInfo();
    const target = {
      kind: 'workflow',
      namespace,
      id: workflowExecution?.workflowId,
      runId: workflowExecution?.runId,
      type,
    } as const;
    try {
      return storage.driverSelector({ namespace, target }, defaultPayloadConverter.toPayload(value)) !== null;
    } catch {
      return false;
    }
  };
}
