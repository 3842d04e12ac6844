import { defineAgent, defineTool, httpRequest } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { createWorker } from 'backstitch/worker';
import { z } from 'zod';
import { SETTLING_TIME, TIMEOUT } from '../plan.js';

const remote = (operationOf, lookUp) => async (subject, call) => {
  const json = { task: call.taskId, operation: operationOf(subject), lookUp: lookUp && call.key };
  return (await httpRequest(call, process.env.TARGET_URL, { json })).json();
};

const operation = (operationOf, { idempotent, lookUp }) => ({
  timeout: TIMEOUT,
  settlingTime: SETTLING_TIME,
  idempotent,
  execute: remote(operationOf),
  reconcile: lookUp && remote(operationOf, true),
});

const tool = (sort, rest) =>
  defineTool({
    description: 'A write.',
    input: z.object({ name: z.string() }),
    ...operation(({ name }) => `+${name}`, sort),
    ...rest,
  });
const write = (sort) => tool(sort, { compensate: operation(({ output }) => `-${output.id.split('-')[0]}`, sort) });

const tools = {
  keyed: write({ idempotent: true }),
  lookedUp: write({ lookUp: true }),
  blind: write({}),
  email: tool({}, { effect: 'irreversible' }),
};

const model = scriptedModel(({ input, turn, results }) => {
  const { writes, givesUp, email } = JSON.parse(input);
  const calls = [...(email ? [{ sort: 'email', name: 'email' }] : []), ...writes];
  const abort = { tool: 'abort', args: { reason: 'It cannot be done.' } };
  if (results.some(({ status }) => status === 'error')) return abort;
  if (turn < calls.length) return { tool: calls[turn].sort, args: { name: calls[turn].name } };
  return givesUp ? abort : 'Done.';
});

const worker = await createWorker({
  tools,
  agents: [defineAgent({ name: 'agent', model, tools })],
  workflowsPath: new URL('./workflows.js', import.meta.url),
});
process.send('started');
await worker.run();
