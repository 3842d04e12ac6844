import { Client } from '@temporalio/client';
import { NativeConnection, Runtime, Worker, type WorkflowBundleOption } from '@temporalio/worker';
import { pino } from 'pino';
import { z } from 'zod';
import * as is from '../activities/definition-schemas.js';
import { DefinitionError } from '../activities/errors.js';
import type { Log } from '../activities/log.js';
import { Registry, type Definitions } from '../activities/registry.js';
import { temporalActivities } from '../activities/temporal-activities.js';
import { traceEnding } from '../activities/tracing.js';
import type { Duration } from '../core/duration.js';
import { connect, type ConnectionOptions } from '../protocol/connection.js';
import type { Observation } from '../protocol/envelope.js';
import { HEARTBEAT_TIMEOUT } from '../protocol/names.js';
import { watchAttributes } from './attribute-watch.js';
import { bundleWorkflows } from './bundle.js';
import { Metrics } from './metrics.js';
import { notify, type Notice } from './notices.js';
import { checkReset, Loader } from './recovery.js';
import { installRuntime, temporalLogger } from './runtime-logs.js';

export interface WorkerOptions extends Definitions, ConnectionOptions {
  /** The file that exports your sagas and any workflows of your own. Agents need none. */
  workflowsPath?: string | URL;
  /** In place of `workflowsPath`: what `bundleWorkflows` made of it ahead of time. */
  workflowBundle?: WorkflowBundleOption;
  /** Activities for your own workflows. */
  activities?: object;
  /** A pino logger. By default JSON lines on standard output, at the level in `LOG_LEVEL` or else `info`. */
  logger?: Log;
  /** How long calls in flight get to finish at shutdown. By default 1 minute. */
  shutdownGraceTime?: Duration;
  /** Runs at least once for each escalation and request for approval, and is tried again until it returns. */
  onQuestion?: (notice: Notice) => unknown;
  /** `onQuestion` runs again after this long, while the question stays open. By default 1 hour. */
  remindAfter?: Duration;
  /** Where links to the Web UI point. By default `TEMPORAL_UI_URL`, or `http://localhost:8233`. */
  uiUrl?: string;
  /** `ip:port` at which to serve `/metrics` for Prometheus. By default nowhere. */
  metricsAddress?: string;
}

export interface TaskWorker {
  /** Works until `shutdown`, SIGINT or SIGTERM, and resolves when the calls in flight have finished. */
  run(): Promise<void>;
  /** Takes no more work, and resolves when the worker has stopped. */
  shutdown(): Promise<void>;
}

const settingsSchema = z.object({
  shutdownGraceTime: is.duration.default(60_000),
  onQuestion: is.callable<(notice: Notice) => unknown>().optional(),
  remindAfter: is.duration.refine((value) => value >= 1000, 'expected a second or more').default(3600_000),
  uiUrl: z.url({ protocol: /^https?$/ }).optional(),
  metricsAddress: z.string().optional(),
});

/** Checks every definition, and only then connects to Temporal. */
export async function createWorker(options: WorkerOptions): Promise<TaskWorker> {
  const registry = await Registry.load(options);
  if (registry.agents.size === 0 && options.workflowsPath === undefined && !options.workflowBundle) {
    throw new DefinitionError('The worker has nothing to run. Give it `agents`, or a `workflowsPath` with sagas.');
  }
  const { shutdownGraceTime, metricsAddress, ...noticeSettings } = is.checkDefinition(
    'The worker',
    settingsSchema,
    options,
  );

  const log = options.logger ?? pino({ level: process.env.LOG_LEVEL || 'info' });
  const logger = temporalLogger(log);
  installRuntime(logger, metricsAddress);
  const workflowBundle =
    options.workflowBundle ??
    (await bundleWorkflows(options.workflowsPath, { logger, agents: [...registry.agents.keys()] }));
  const { connection, namespace, taskQueue } = await connect(options, (settings) => NativeConnection.connect(settings));

  const client = new Client({ connection, namespace });
  const attributes = await watchAttributes(client, log);
  const meters = new Metrics(Runtime.instance().metricMeter.withTags({ namespace, task_queue: taskQueue }), registry);
  const loader = new Loader(attributes.present);
  const activities = temporalActivities(
    { registry, log, meters, indexed: attributes.present },
    {
      notify: (request) => notify({ ...noticeSettings, log }, request),
      load: (request) => loader.load(client, request),
      checkReset: () => checkReset(client),
    },
  );
  const observe = (_: unknown, observation: Observation) => {
    meters.observe(observation);
    if (observation.type === 'ended') traceEnding(observation);
  };
  const close = () => (attributes.stop(), connection.close());

  let worker: Worker;
  try {
    worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      workflowBundle,
      activities: { ...options.activities, ...activities },
      sinks: { backstitch: { observe: { fn: observe } } },
      shutdownGraceTime,
      maxHeartbeatThrottleInterval: HEARTBEAT_TIMEOUT / 4,
      // A model call holds a slot of each kind while it lasts, and uses next to no CPU.
      maxConcurrentWorkflowTaskExecutions: 500,
      maxConcurrentLocalActivityExecutions: 1000,
      // How long the tasks of a dead worker wait for it before another takes them.
      stickyQueueScheduleToStartTimeout: '3s',
    });
  } catch (error) {
    await close();
    throw error;
  }

  let running: Promise<void> | undefined;
  const run = () => (running ??= worker.run().finally(close));
  return {
    async run() {
      log.info({ namespace, taskQueue, agents: [...registry.agents.keys()] }, 'worker started');
      await run();
      log.info({ taskQueue }, 'worker stopped');
    },
    async shutdown() {
      // Temporal frees a worker's resources only at the end of a run.
      const stopped = run();
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await stopped;
    },
  };
}
