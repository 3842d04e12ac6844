import { getClient } from '@temporalio/activity';
import {
  Runtime,
  type BundleOptions,
  type BundlerPlugin,
  type ReplayWorkerOptions,
  type Worker,
  type WorkerOptions,
  type WorkerPlugin,
} from '@temporalio/worker';
import { z } from 'zod';
import * as is from '../activities/definition-schemas.js';
import { DefinitionError } from '../activities/errors.js';
import type { Log } from '../activities/log.js';
import { Registry, type Definitions } from '../activities/registry.js';
import { temporalActivities } from '../activities/temporal-activities.js';
import { traceEnding } from '../activities/tracing.js';
import type { Duration } from '../core/duration.js';
import type { Observation } from '../protocol/envelope.js';
import { AttributeWatch } from './attribute-watch.js';
import { checkBundle, NO_WORKFLOWS, withOwnWorkflows } from './bundle.js';
import { offloadingTo } from './external-storage.js';
import { checkHolder, lock, unlock } from './locks.js';
import { Metrics } from './metrics.js';
import { announceQuestion, type Notice } from './notices.js';
import { checkReset, Loader } from './recovery.js';
import { runtimeLog } from './runtime-logs.js';
import { tuningFor } from './tuning.js';

export interface PluginOptions extends Definitions {
  /** A pino logger. By default that of Temporal's runtime. */
  logger?: Log;
  /** Runs at least once for each escalation and request for approval, and is tried again until it returns. */
  onQuestion?: (notice: Notice) => unknown;
  /** `onQuestion` runs again after this long, while the question stays open. By default 1 hour. */
  remindAfter?: Duration;
  /** Where links to the Web UI point. By default `TEMPORAL_UI_URL`, or `http://localhost:8233`. */
  uiUrl?: string;
}

const noticeSchema = z.object({
  onQuestion: is.callable<(notice: Notice) => unknown>().optional(),
  remindAfter: is.duration.refine((value) => value >= 1000, 'expected a second or more').default(3600_000),
  uiUrl: z.url({ protocol: /^https?$/ }).optional(),
});

/** Adds Backstitch to a Temporal `Worker`. It also goes into `bundleWorkflowCode` and a replay, where it needs no options. */
export class BackstitchPlugin implements WorkerPlugin, BundlerPlugin {
  readonly name = 'backstitch';
  private readonly log: Log;
  private registry?: Promise<Registry>;
  /** By each worker's sink, which is all that its options and its run have in common. */
  private readonly watches = new WeakMap<object, AttributeWatch>();
  private nestedSagas: string[] = [];
  private workersRunning = 0;

  constructor(private readonly options: PluginOptions = {}) {
    this.log = options.logger ?? runtimeLog;
  }

  /** Checks every definition. A worker does this by itself. */
  async check(): Promise<void> {
    await this.load();
  }

  configureBundler(options: BundleOptions): BundleOptions {
    return withOwnWorkflows(options, { agents: this.options.agents?.map(({ name }) => name), sagas: this.nestedSagas });
  }

  configureReplayWorker(options: ReplayWorkerOptions): ReplayWorkerOptions {
    return options.workflowBundle ? options : { ...options, workflowsPath: options.workflowsPath ?? NO_WORKFLOWS };
  }

  async configureWorker(options: WorkerOptions): Promise<WorkerOptions> {
    const { log } = this;
    const { registry, notices } = await this.load();
    this.nestedSagas = registry.nestedSagas;
    const { namespace = 'default', taskQueue, workflowBundle } = options;
    if (options.sinks?.backstitch)
      throw new DefinitionError('A worker takes one Backstitch plugin, with all definitions.');
    const workflowsPath =
      options.workflowsPath ?? (registry.agents.size > 0 && !workflowBundle ? NO_WORKFLOWS : undefined);
    if (workflowBundle) await checkBundle(workflowBundle);
    else if (!workflowsPath && !registry.routesTo(taskQueue)) {
      throw new DefinitionError(
        'The worker has nothing to run. Give it `agents`, a `workflowsPath` with sagas, or `tools` whose `taskQueue` is its own.',
      );
    }

    const attributes = new AttributeWatch(log);
    const meters = new Metrics(Runtime.instance().metricMeter.withTags({ namespace, task_queue: taskQueue }), registry);
    const loader = new Loader(attributes.present);
    const offloads = offloadingTo(options.dataConverter?.externalStorage, log);
    const activities = temporalActivities(
      { registry, log, meters, indexed: attributes.present, offloads },
      {
        notify: (request) => announceQuestion({ ...notices, log }, request),
        load: (request) => loader.load(getClient(), request),
        checkReset: () => checkReset(getClient()),
        lock: (request) => lock(getClient(), log, request),
        unlock: (request) => unlock(getClient(), request),
        checkHolder: (request) => checkHolder(getClient(), log, request),
      },
    );
    const observe = (_: unknown, observation: Observation) => {
      meters.observe(observation);
      if (observation.type === 'ended') traceEnding(observation);
    };
    const sink = { observe: { fn: observe } };
    if (workflowsPath || workflowBundle) this.watches.set(sink, attributes);
    return {
      ...options,
      ...tuningFor(options),
      workflowsPath,
      activities: { ...options.activities, ...activities },
      sinks: { ...options.sinks, backstitch: sink },
    };
  }

  async runWorker(worker: Worker, next: (worker: Worker) => Promise<void>): Promise<void> {
    const attributes = this.watches.get(worker.options.sinks?.backstitch ?? {});
    if (worker.client) attributes?.start(worker.client);
    this.workersRunning++;
    try {
      await next(worker);
    } finally {
      attributes?.stop();
      if (--this.workersRunning === 0) await (await this.registry)?.release();
    }
  }

  private async load() {
    const notices = is.checkDefinition('The worker', noticeSchema, this.options);
    return { notices, registry: await (this.registry ??= Registry.load(this.options, this.log)) };
  }
}
