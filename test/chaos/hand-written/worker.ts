import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { activityInfo, ApplicationFailure } from '@temporalio/activity';
import { NativeConnection, Worker } from '@temporalio/worker';
import { TIMEOUT } from '../plan.js';

/** One key for each operation of a task. An answer that nothing happened is safe to retry, whatever the target. */
async function request(operation, lookUp, signal) {
  const task = activityInfo().workflowExecution.workflowId;
  const response = await fetch(process.env.TARGET_URL, {
    method: 'POST',
    headers: { 'idempotency-key': `${task}/${operation}` },
    body: JSON.stringify({ task, operation, lookUp }),
    signal,
  });
  if (response.status === 503) return sleep(100).then(() => request(operation, lookUp, signal));
  if (!response.ok) throw ApplicationFailure.nonRetryable('The target said no.', 'Rejected');
  return response.json();
}

const send = (operation) => request(operation, false, AbortSignal.timeout(TIMEOUT));
const find = async (operation) => (await request(operation, true, AbortSignal.timeout(TIMEOUT))).output;

/** Where the target has no keys, a retry looks first. */
const sendOnce = async (sort, operation) =>
  (sort === 'lookedUp' && activityInfo().attempt > 1 && (await find(operation))) || send(operation);

const activities = {
  write: async ({ sort, name }) => (await sendOnce(sort, `+${name}`)).id,
  async undo({ sort, name, id }) {
    // With no id, the write may or may not have landed. Its key, or else a look-up, tells.
    if (id || (await (sort === 'keyed' ? send : find)(`+${name}`))) await sendOnce(sort, `-${name}`);
  },
};

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: 'hand-written',
  workflowsPath: fileURLToPath(new URL('./workflows.ts', import.meta.url)),
  activities,
});
process.send('started');
await worker.run();
