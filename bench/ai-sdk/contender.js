import { fileURLToPath } from 'node:url';
import { AiSdkPlugin } from '@temporalio/ai-sdk';
import * as sdk from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { plainClient } from '../plain-client.js';
import { model, target } from '../world.js';

export async function startWorker({ address, taskQueue }) {
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    taskQueue,
    workflowsPath: fileURLToPath(new URL('./workflows.js', import.meta.url)),
    plugins: [new AiSdkPlugin({ modelProvider: { languageModel: () => model } })],
    activities: { read: async (input) => target.read(input), write: async (input) => target.write(input) },
  });
  void worker.run();
}

export const connect = (place) => plainClient(sdk, place);
