// The worker and the client of a contender on Temporal's own SDK, of whichever version it brings.
import { fileURLToPath } from 'node:url';

/** With this, they get what Backstitch does by default: more polls, and an eager start. */
const isTuned = Boolean(process.env.TUNED);

export async function plainWorker({ NativeConnection, Worker }, { address, taskQueue }, workflows, options) {
  const connection = await NativeConnection.connect({ address });
  const tuning = isTuned && { maxConcurrentWorkflowTaskPolls: 64, maxConcurrentWorkflowTaskExecutions: 500 };
  const workflowsPath = fileURLToPath(workflows);
  void (await Worker.create({ connection, taskQueue, workflowsPath, ...options, ...tuning })).run();
  return connection;
}

export async function plainClient({ Client, Connection, WorkflowFailedError }, { address, taskQueue }, ofWorker) {
  const client = new Client({ connection: isTuned ? ofWorker : await Connection.connect({ address }) });
  return (workflowId, job) =>
    client.workflow.execute(job.type, { workflowId, taskQueue, args: [job], requestEagerStart: isTuned }).then(
      () => true,
      (error) => (error instanceof WorkflowFailedError ? false : Promise.reject(error)),
    );
}
