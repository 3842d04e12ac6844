// The hand-written code, with its activities where Backstitch runs them. It shows what the rest of Backstitch costs.
import * as clientSdk from '@temporalio/client';
import * as workerSdk from '@temporalio/worker';
import { activities as handWritten } from '../hand-written/contender.js';
import { plainClient, plainWorker } from '../plain-temporal.js';

const activities = { ...handWritten, check: async (input) => input };

export const startWorker = (place) =>
  plainWorker(workerSdk, place, new URL('./workflows.js', import.meta.url), { activities });

export const connect = (place, worker) => plainClient(clientSdk, place, worker);
