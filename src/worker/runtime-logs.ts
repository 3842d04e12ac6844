import { IllegalStateError } from '@temporalio/common';
import { DefaultLogger, Runtime, type Logger } from '@temporalio/worker';
import { DefinitionError } from '../activities/errors.js';
import type { Log } from '../activities/log.js';
import { messageOf } from '../core/text.js';
import { HISTOGRAM_BUCKETS } from './metrics.js';

const toRuntime = (level: keyof Log) => (fields: object, message: string) =>
  void Runtime.instance().logger[level](message, fields);

/** The logger of Temporal's runtime, as a log of Backstitch's. */
export const runtimeLog: Log = {
  debug: toRuntime('debug'),
  info: toRuntime('info'),
  warn: toRuntime('warn'),
  error: toRuntime('error'),
};

/** Temporal's warnings and errors, as lines of the worker's log. */
export const temporalLogger = (log: Log): Logger =>
  new DefaultLogger('WARN', ({ level, message, meta }) => {
    const { error, ...fields } = meta ?? {};
    // A rollback ends its workflow as Failed, and the reason has been logged already.
    if (message === 'Workflow failed' && isOutcome(error)) return;
    // A workflow task stays open during a model call by design, and is renewed before its time is up.
    if (message.includes('[TMPRL1104]') && Number(fields.workflowTaskDuration) < 10_000) return;
    log[level === 'ERROR' ? 'error' : 'warn']({ ...fields, err: error as unknown }, message);
  });

const isOutcome = (error: unknown) =>
  /^The task (was rolled back|stopped)/.test((error as Error | undefined)?.message ?? '');

let servingMetricsAt: string | undefined;

/** Temporal has one runtime to a process. If the application has set it up already, its choices stand. */
export function installRuntime(logger: Logger, metricsAddress: string | undefined): void {
  const metrics = metricsAddress && {
    prometheus: { bindAddress: metricsAddress, histogramBucketOverrides: HISTOGRAM_BUCKETS },
  };
  try {
    Runtime.install({
      logger,
      telemetryOptions: { logging: { forward: {}, filter: { core: 'WARN' } }, ...(metrics && { metrics }) },
    });
    servingMetricsAt = metricsAddress;
  } catch (error) {
    if (metricsAddress === undefined || metricsAddress === servingMetricsAt) {
      if (error instanceof IllegalStateError) return;
      throw error;
    }
    const why =
      error instanceof IllegalStateError
        ? "Temporal's runtime is installed already, so set its `telemetryOptions.metrics` instead"
        : messageOf(error);
    throw new DefinitionError(`Metrics cannot be served at ${metricsAddress}: ${why}.`, { cause: error });
  }
}
