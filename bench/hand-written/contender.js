import * as clientSdk from '@temporalio/client';
import * as workerSdk from '@temporalio/worker';
import { z } from 'zod';
import { plainClient, plainWorker } from '../plain-temporal.js';
import { DESCRIPTIONS, INSTRUCTIONS, model, target } from '../world.js';

const schema = z.object({ n: z.number().int(), bytes: z.number().int() });
const inputSchema = z.toJSONSchema(schema);
const tools = Object.entries(DESCRIPTIONS).map(([name, description]) => ({
  type: 'function',
  name,
  description,
  inputSchema,
}));

export const activities = {
  async callModel(messages) {
    const { content } = await model.doGenerate({
      prompt: [{ role: 'system', content: INSTRUCTIONS }, ...messages],
      tools,
    });
    return content.map((part) => (part.type === 'tool-call' ? { ...part, input: JSON.parse(part.input) } : part));
  },
  read: async (input) => target.read(schema.parse(input)),
  write: async (input, key) => target.write(schema.parse(input), key),
  undo: async (input, key) => target.undo(input, key),
};

export const startWorker = (place) =>
  plainWorker(workerSdk, place, new URL('./workflows.js', import.meta.url), { activities });

export const connect = (place, worker) => plainClient(clientSdk, place, worker);
