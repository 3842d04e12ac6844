/** Runs jobs through Temporal's own client, of whichever version `sdk` is. */
export async function plainClient(sdk, { address, taskQueue }) {
  const client = new sdk.Client({ connection: await sdk.Connection.connect({ address }) });
  return (workflowId, job) =>
    client.workflow.execute(job.type, { workflowId, taskQueue, args: [job] }).then(
      () => true,
      (error) => (error instanceof sdk.WorkflowFailedError ? false : Promise.reject(error)),
    );
}
