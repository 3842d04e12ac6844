import { Client, Connection, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { namesIn, TIMEOUT } from '../plan.js';

const ignoring = (Kind) => (error) => (error instanceof Kind ? undefined : Promise.reject(error));

export const handWritten = {
  name: 'Hand-written',
  workerScript: new URL('./worker.ts', import.meta.url),

  async connect(address) {
    const { workflow, connection } = new Client({ connection: await Connection.connect({ address }) });
    const options = { taskQueue: 'hand-written', workflowIdReusePolicy: 'REJECT_DUPLICATE' };
    return {
      start: ({ id, work }) =>
        workflow
          .start('saga', { ...options, workflowId: id, args: [work, TIMEOUT] })
          .catch(ignoring(WorkflowExecutionAlreadyStartedError)),
      cancel: ({ id }) => workflow.getHandle(id).cancel().catch(ignoring(WorkflowNotFoundError)),

      async finish({ id, work }) {
        const { status, unsure } = await workflow.getHandle(id).result();
        return { status, claimed: status === 'committed' ? namesIn(work) : [], unsure, escalations: unsure.length };
      },
      close: () => connection.close(),
    };
  },
};
