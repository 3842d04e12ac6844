import { NativeConnection, Worker, type WorkerOptions as TemporalOptions } from '@temporalio/worker';
import { pino } from 'pino';
import { z } from 'zod';
import * as is from '../activities/definition-schemas.js';
import type { Log } from '../activities/log.js';
import { TaskClient } from '../client/client.js';
import type { Duration } from '../core/duration.js';
import type { CatalogueOf } from '../core/types.js';
import { connect, settingsOf, type ConnectionOptions } from '../protocol/connection.js';
import { findWorkflowFile } from './bundle.js';
import { BackstitchPlugin, type PluginOptions } from './plugin.js';
import { installRuntime, temporalLogger } from './runtime-logs.js';

/** Besides these, it takes the options of Temporal's own `Worker`, such as `activities` and `dataConverter`. */
export interface WorkerOptions
  extends PluginOptions, ConnectionOptions, Omit<TemporalOptions, 'taskQueue' | 'workflowsPath' | 'shutdownGraceTime'> {
  /** The file that exports your sagas and any workflows of your own. Agents need none. */
  workflowsPath?: string | URL;
  /** A pino logger. By default JSON lines on standard output, at the level in `LOG_LEVEL` or else `info`. */
  logger?: Log;
  /** How long calls in flight get to finish at shutdown. By default 1 minute. */
  shutdownGraceTime?: Duration;
  /** `ip:port` at which to serve `/metrics` for Prometheus. By default nowhere. */
  metricsAddress?: string;
}

export interface TaskWorker {
  /** Works until `shutdown`, SIGINT or SIGTERM, and resolves when the calls in flight have finished. */
  run(): Promise<void>;
  /** Takes no more work, and resolves when the worker has stopped. */
  shutdown(): Promise<void>;
  /** A client with this worker's settings and connection, which ends with it. Its tasks begin here without a poll. */
  createClient<Module = never>(): TaskClient<CatalogueOf<Module>>;
}

const settingsSchema = z.object({ shutdownGraceTime: is.duration.optional(), metricsAddress: z.string().optional() });

/** A Temporal `Worker` with Backstitch's plugin. It checks every definition, and only then connects. */
export async function createWorker(options: WorkerOptions): Promise<TaskWorker> {
  const { shutdownGraceTime, metricsAddress } = is.checkDefinition('The worker', settingsSchema, options);
  const log = options.logger ?? pino({ level: process.env.LOG_LEVEL || 'info' });
  const plugin = new BackstitchPlugin({ ...options, logger: log });
  await plugin.check();
  const workflowsPath = options.workflowsPath === undefined ? undefined : findWorkflowFile(options.workflowsPath);

  installRuntime(temporalLogger(log), metricsAddress);
  const { connection, namespace, taskQueue } = options.connection
    ? { ...settingsOf(options), connection: options.connection }
    : await connect(options, (settings) => NativeConnection.connect(settings));
  const close = async () => (options.connection ? undefined : connection.close());

  let worker: Worker;
  try {
    // Temporal's debug log prints the options that it is given.
    const secrets = { apiKey: undefined, tls: undefined, agents: undefined, tools: undefined };
    const place = { connection, namespace, taskQueue };
    const plugins = [...(options.plugins ?? []), plugin];
    worker = await Worker.create({ ...options, ...secrets, ...place, workflowsPath, shutdownGraceTime, plugins });
  } catch (error) {
    await close();
    throw error;
  }

  let running: Promise<void> | undefined;
  const run = () => (running ??= worker.run().finally(close));
  return {
    async run() {
      log.info({ namespace, taskQueue, agents: (options.agents ?? []).map(({ name }) => name) }, 'worker started');
      await run();
      log.info({ taskQueue }, 'worker stopped');
    },
    async shutdown() {
      // Temporal frees a worker's resources only at the end of a run.
      const stopped = run();
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await stopped;
    },
    createClient() {
      // With what plugins have set, such as an encrypting codec.
      const { client, options: settled } = worker;
      if (!client || worker.getState() === 'STOPPED')
        throw new Error('The worker has stopped. Use `createClient` of `backstitch/client`.');
      // An eager start would pass over Temporal's choice of a version.
      const eagerStart = !settled.workerDeploymentOptions?.useWorkerVersioning && !settled.useVersioning;
      return new TaskClient(client, taskQueue, { eagerStart });
    },
  };
}
