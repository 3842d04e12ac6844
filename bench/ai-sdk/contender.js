import { AiSdkPlugin } from '@temporalio/ai-sdk';
import * as clientSdk from '@temporalio/client';
import * as workerSdk from '@temporalio/worker';
import { plainClient, plainWorker } from '../plain-temporal.js';
import { model, target } from '../world.js';

export const startWorker = (place) =>
  plainWorker(workerSdk, place, new URL('./workflows.js', import.meta.url), {
    plugins: [new AiSdkPlugin({ modelProvider: { languageModel: () => model } })],
    activities: { read: async (input) => target.read(input), write: async (input) => target.write(input) },
  });

export const connect = (place, worker) => plainClient(clientSdk, place, worker);
