import { ApplicationFailure, CancellationScope, proxyActivities, workflowInfo } from '@temporalio/workflow';

const { callModel } = proxyActivities({ startToCloseTimeout: '10 minutes' });
const activities = proxyActivities({ startToCloseTimeout: '30 seconds' });

/** Runs `work` with a way to call tools, and undoes its writes in reverse if it throws. */
async function withRollback(work) {
  const written = [];
  let step = 0;
  try {
    return await work((tool, input) => {
      const key = `${workflowInfo().workflowId}/${++step}`;
      if (tool === 'write') written.unshift({ input, key });
      return activities[tool](input, key);
    });
  } catch (error) {
    for (const { input, key } of written) await CancellationScope.nonCancellable(() => activities.undo(input, key));
    throw error;
  }
}

export const agent = (job) =>
  withRollback(async (call) => {
    const messages = [{ role: 'user', content: [{ type: 'text', text: JSON.stringify(job) }] }];
    for (;;) {
      const content = await callModel(messages);
      const calls = content.filter(({ type }) => type === 'tool-call');
      if (calls.length === 0) return content[0].text;
      const results = [];
      for (const { toolCallId, toolName, input } of calls) {
        const output = { type: 'json', value: await call(toolName, input) };
        results.push({ type: 'tool-result', toolCallId, toolName, output });
      }
      messages.push({ role: 'assistant', content }, { role: 'tool', content: results });
    }
  });

export const saga = ({ calls, bytes, fails }) =>
  withRollback(async (call) => {
    for (let n = 1; n <= calls.length; n++) await call('write', { n, bytes });
    if (fails) throw ApplicationFailure.nonRetryable('It changed its mind.');
  });
