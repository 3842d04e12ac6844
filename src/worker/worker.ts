import { NativeConnection, Worker } from '@temporalio/worker';
import { pino } from 'pino';
import { DefinitionError } from '../activities/errors.js';
import type { Log } from '../activities/log.js';
import { Registry, type Definitions } from '../activities/registry.js';
import { temporalActivities } from '../activities/temporal-activities.js';
import { millisecondsOf, NOT_A_DURATION, type Duration } from '../core/duration.js';
import { connect, type ConnectionOptions } from '../protocol/connection.js';
import { HEARTBEAT_TIMEOUT } from '../protocol/names.js';
import { bundleWorkflows } from './bundle.js';
import { installRuntime, temporalLogger } from './runtime-logs.js';

export interface WorkerOptions extends Definitions, ConnectionOptions {
  /** The file that exports your sagas and any workflows of your own. Agents need none. */
  workflowsPath?: string | URL;
  /** Activities for your own workflows. */
  activities?: object;
  /** A pino logger. By default JSON lines on standard output, at the level in `LOG_LEVEL` or else `info`. */
  logger?: Log;
  /** How long calls in flight get to finish at shutdown. By default 1 minute. */
  shutdownGraceTime?: Duration;
}

export interface TaskWorker {
  /** Works until `shutdown`, SIGINT or SIGTERM, and resolves when the calls in flight have finished. */
  run(): Promise<void>;
  /** Takes no more work, and resolves when the worker has stopped. */
  shutdown(): Promise<void>;
}

/** Checks every definition, and only then connects to Temporal. */
export async function createWorker(options: WorkerOptions): Promise<TaskWorker> {
  const registry = await Registry.load(options);
  if (registry.agents.size === 0 && options.workflowsPath === undefined) {
    throw new DefinitionError('The worker has nothing to run. Give it `agents`, or a `workflowsPath` with sagas.');
  }
  const shutdownGraceTime = millisecondsOf(options.shutdownGraceTime ?? '1m');
  if (shutdownGraceTime === undefined) throw new DefinitionError(`Invalid shutdownGraceTime: ${NOT_A_DURATION}.`);

  const log = options.logger ?? pino({ level: process.env.LOG_LEVEL || 'info' });
  const logger = temporalLogger(log);
  installRuntime(logger);
  const workflowBundle = await bundleWorkflows(options.workflowsPath, logger, registry.agents.keys());
  const { connection, namespace, taskQueue } = await connect(options, (settings) => NativeConnection.connect(settings));

  let worker: Worker;
  try {
    worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      workflowBundle,
      activities: { ...options.activities, ...temporalActivities({ registry, log }) },
      shutdownGraceTime,
      maxHeartbeatThrottleInterval: HEARTBEAT_TIMEOUT / 4,
      // A model call holds a slot of each kind while it lasts, and uses next to no CPU.
      maxConcurrentWorkflowTaskExecutions: 500,
      maxConcurrentLocalActivityExecutions: 1000,
      // How long the tasks of a dead worker wait for it before another takes them.
      stickyQueueScheduleToStartTimeout: '3s',
    });
  } catch (error) {
    await connection.close();
    throw error;
  }

  let running: Promise<void> | undefined;
  const run = () => (running ??= worker.run().finally(() => connection.close()));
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
