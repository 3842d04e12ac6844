import type { ActivityOptions, LocalActivityOptions } from '@temporalio/workflow';
import { attemptName } from '../core/attempt-request.js';
import type { Usage } from '../core/budget.js';
import type { AttemptRequest } from '../core/ports.js';
import { stepLabel } from '../core/text.js';
import { HEARTBEAT_TIMEOUT } from '../protocol/names.js';

/** The worker keeps the time limit itself. The margin lets its report, which says more, come before the server's. */
export const TIMEOUT_MARGIN = 2000;

/** A history is taken to be this large until it is larger, so that ordinary tasks need not report their size. */
export const UNREPORTED_USAGE: Usage = { events: 500, bytes: 2 * 1024 * 1024 };

export const RECORD_OPTIONS: ActivityOptions = { startToCloseTimeout: 5000, retry: { maximumInterval: 10_000 } };

export const READ_HISTORY_OPTIONS: ActivityOptions = {
  startToCloseTimeout: '5 minutes',
  heartbeatTimeout: HEARTBEAT_TIMEOUT,
  retry: { maximumInterval: 10_000 },
};

/** The activities return their failures as data, so these retries are only for trouble in the worker itself. */
export const localOptions = (timeout: number, summary?: string): LocalActivityOptions => ({
  startToCloseTimeout: timeout + TIMEOUT_MARGIN,
  retry: { maximumAttempts: 3 },
  summary,
});

export function attemptOptions(request: AttemptRequest): ActivityOptions {
  return {
    taskQueue: request.route?.taskQueue,
    scheduleToStartTimeout: request.route?.wait,
    startToCloseTimeout: request.timeout + TIMEOUT_MARGIN,
    heartbeatTimeout: request.timeout > HEARTBEAT_TIMEOUT ? HEARTBEAT_TIMEOUT : undefined,
    // Only the engine knows whether another attempt is safe.
    retry: { maximumAttempts: 1 },
    summary: summaryOf(request),
  };
}

/** What the Web UI's timeline shows. A tool's name has no characters that need escaping. */
export const summaryOf = (request: AttemptRequest): string =>
  `${request.dryRun ? 'dry run: ' : ''}${attemptName(request, stepLabel(request))}`;
