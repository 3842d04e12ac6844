// A worker to kill, freeze and stop. Its tools reach the test's own targets over HTTP.
import { defineAgent } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { createWorker } from 'backstitch/worker';
import { remoteDefinitions } from './remote-tools.js';

const { tools, puppet } = remoteDefinitions(() => process.env.TARGET_URL);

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

const careful = scriptedModel([
  { tool: 'search', args: { name: 'x' } },
  { tool: 'keyed', args: { name: 'a' } },
  'Done.',
]);

const worker = await createWorker({
  tools,
  agents: [
    puppet,
    defineAgent({ name: 'fickle', model, tools }),
    defineAgent({ name: 'reader', model: careful, tools }),
    defineAgent({ name: 'undoer', model: secondThoughts, tools }),
  ],
  workflowBundle: { codePath: process.env.BACKSTITCH_TEST_BUNDLE },
});
const running = worker.run();
if (process.env.START_READER)
  await worker.createClient().start('reader', { id: process.env.START_READER, input: 'Go.' });
await running;
