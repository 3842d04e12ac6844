import { defineAgent, defineTool } from 'backstitch';
import { createClient } from 'backstitch/client';
import { createWorker } from 'backstitch/worker';
import { z } from 'zod';
import { DESCRIPTIONS, INSTRUCTIONS, model, target } from '../world.js';

const input = z.object({ n: z.number().int(), bytes: z.number().int() });

export const tools = {
  read: defineTool({ description: DESCRIPTIONS.read, input, effect: 'read', execute: target.read }),
  write: defineTool({
    description: DESCRIPTIONS.write,
    input,
    idempotent: true,
    execute: target.write,
    compensate: { idempotent: true, execute: target.undo },
  }),
};

export const agent = defineAgent({ name: 'agent', model, instructions: INSTRUCTIONS, tools });
export const workflowsPath = new URL('./workflows.js', import.meta.url);

export async function startWorker(place) {
  const worker = await createWorker({ ...place, agents: [agent], tools, workflowsPath });
  void worker.run();
  return worker;
}

export async function connect(place, worker) {
  const tasks = await (worker ? worker.createClient() : createClient(place));
  return async (id, job) => {
    const { status } = await tasks.run(job.type, { id, input: job.type === 'agent' ? JSON.stringify(job) : job });
    return status === 'committed';
  };
}
