// The benchmark's agent and saga, with what the trials of scale need to look inside a worker.
import { defineAgent, defineTool } from 'backstitch';
import { createWorker } from 'backstitch/worker';
import { tools as plain, workflowsPath } from '../backstitch/contender.js';
import { model as scripted, target } from '../world.js';

export { connect } from '../backstitch/contender.js';

const seen = { modelCalls: 0, mostModelCalls: 0, firstActivityAt: undefined, steps: [] };
const hang = () => new Promise(() => undefined);

const model = {
  ...scripted,
  async doGenerate(options) {
    seen.firstActivityAt ??= Date.now();
    if (process.env.HANG_IN === 'model') await hang();
    seen.mostModelCalls = Math.max(seen.mostModelCalls, ++seen.modelCalls);
    return scripted.doGenerate(options).finally(() => seen.modelCalls--);
  },
};

/** With `WEIGH`, the workflows share this thread, so that its heap holds theirs. */
function heap() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

const observed = (execute) => (input) => {
  seen.firstActivityAt ??= Date.now();
  if (process.env.HANG_IN === 'write') return hang();
  if (process.env.TIME_STEPS) seen.steps[input.n] = performance.now();
  if (process.env.WEIGH && input.n % 100 === 0) seen.steps[input.n] = heap();
  if (process.env.WEIGH && input.n === 1) seen.steps[1] = heap();
  return execute(input);
};

const tools = {
  read: defineTool({ ...plain.read, execute: observed(target.read) }),
  write: defineTool({ ...plain.write, execute: observed(target.write), approval: Boolean(process.env.NEEDS_APPROVAL) }),
};
const agent = defineAgent({ name: 'agent', model, tools, limits: { turns: 2000, calls: 2000 } });

export async function startWorker(place) {
  const worker = await createWorker({
    ...place,
    agents: [agent],
    tools,
    workflowsPath,
    debugMode: Boolean(process.env.WEIGH),
  });
  void worker.run();
  return worker;
}

export const requests = { seen: () => seen };
