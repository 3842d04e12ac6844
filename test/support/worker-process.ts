// A worker to kill, freeze and stop. Its tools reach the test's own targets over HTTP.
import { defineAgent, defineTool, httpRequest } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { createWorker } from 'backstitch/worker';
import { z } from 'zod';

const remote = (path, name, deduplicates) => async (subject, call) => {
  const json = { taskId: call.taskId, operation: name(subject), deduplicates };
  return (await httpRequest(call, process.env.TARGET_URL + path, { json })).json();
};

function operation(name, { lookUp, ...options }) {
  const reconcile = lookUp ? remote('/look-up', name) : undefined;
  return { ...options, retry: { initialDelay: 10 }, execute: remote('/write', name, options.idempotent), reconcile };
}

const write = (options) =>
  defineTool({
    description: 'A test tool.',
    input: z.object({ name: z.string() }),
    ...operation(({ name }) => `+${name}`, options),
    compensate: operation(({ input }) => `-${input.name}`, options),
  });

const brief = { timeout: 2000, settlingTime: 500 };
const tools = {
  keyed: write({ idempotent: true }),
  lookedUp: write({ lookUp: true, ...brief }),
  blind: write(brief),
  email: defineTool({
    description: 'A test tool.',
    input: z.object({ name: z.string() }),
    effect: 'irreversible',
    ...operation(({ name }) => `+${name}`, { lookUp: true, ...brief }),
  }),
};

// Like a real model, it does not say the same thing twice.
const model = scriptedModel(({ turn }) => {
  if (process.env.HANG_AT_TURN === `${turn}`) return new Promise(() => {});
  return turn < 2 ? { tool: 'keyed', args: { name: `${turn}-${process.pid}` } } : { tool: 'abort' };
});

const secondThoughts = scriptedModel([
  { tool: 'keyed', args: { name: 'a' } },
  { tool: 'lookedUp', args: { name: 'b' } },
  { tool: 'undo', args: { steps: 1 } },
  'Done.',
]);

const worker = await createWorker({
  tools,
  agents: [
    defineAgent({ name: 'fickle', model, tools }),
    defineAgent({ name: 'undoer', model: secondThoughts, tools }),
  ],
  workflowsPath: new URL('./workflows.js', import.meta.url),
});
await worker.run();
