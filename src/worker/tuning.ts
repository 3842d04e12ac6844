import { getHeapStatistics } from 'node:v8';
import type { WorkerOptions } from '@temporalio/worker';
import { HEARTBEAT_TIMEOUT } from '../protocol/names.js';

/** Temporal would fill the whole heap, also with tasks that wait days for a person. */
const CACHED_WORKFLOWS = 600;
const HEAP_PER_WORKFLOW = 2e6;

/** What Backstitch needs of a worker, wherever its owner has not chosen. */
export function tuningFor(given: WorkerOptions): Partial<WorkerOptions> {
  const room = Math.floor(getHeapStatistics().heap_size_limit / HEAP_PER_WORKFLOW);
  const { maxCachedWorkflows = Math.min(CACHED_WORKFLOWS, room) } = given;
  const workflowSlots = given.maxConcurrentWorkflowTaskExecutions ?? Math.min(500, maxCachedWorkflows || Infinity);
  return {
    maxCachedWorkflows,
    shutdownGraceTime: given.shutdownGraceTime ?? '1m',
    maxHeartbeatThrottleInterval: given.maxHeartbeatThrottleInterval ?? HEARTBEAT_TIMEOUT / 4,
    // How long the tasks of a dead worker wait for it before another takes them.
    stickyQueueScheduleToStartTimeout: given.stickyQueueScheduleToStartTimeout ?? '3s',
    ...(!given.tuner && {
      // A model call holds a slot of each kind while it lasts, and uses next to no CPU.
      maxConcurrentWorkflowTaskExecutions: workflowSlots,
      maxConcurrentLocalActivityExecutions: given.maxConcurrentLocalActivityExecutions ?? 1000,
      // A workflow task that finds no poll waiting is written to the server's database and read back.
      maxConcurrentWorkflowTaskPolls: given.maxConcurrentWorkflowTaskPolls ?? Math.min(64, workflowSlots),
    }),
  };
}
