import { fileURLToPath } from 'node:url';
import * as sdk from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { z } from 'zod';
import { plainClient } from '../plain-client.js';
import { DESCRIPTIONS, INSTRUCTIONS, model, target } from '../world.js';

const schema = z.object({ n: z.number().int(), bytes: z.number().int() });
const inputSchema = z.toJSONSchema(schema);
const tools = Object.entries(DESCRIPTIONS).map(([name, description]) => ({
  type: 'function',
  name,
  description,
  inputSchema,
}));

const activities = {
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

export async function startWorker({ address, taskQueue }) {
  const connection = await NativeConnection.connect({ address });
  const workflowsPath = fileURLToPath(new URL('./workflows.js', import.meta.url));
  void (await Worker.create({ connection, taskQueue, workflowsPath, activities })).run();
}

export const connect = (place) => plainClient(sdk, place);
