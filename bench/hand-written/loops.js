import { ApplicationFailure, CancellationScope, workflowInfo } from '@temporalio/workflow';

/** Runs `work` with a way to call tools, and undoes its writes in reverse if it throws. */
async function withRollback(activities, work) {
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

export const workflowsOn = (activities) => ({
  agent: (job) =>
    withRollback(activities, async (call) => {
      const messages = [{ role: 'user', content: [{ type: 'text', text: JSON.stringify(job) }] }];
      for (;;) {
        const content = await activities.callModel(messages);
        const calls = content.filter(({ type }) => type === 'tool-call');
        if (calls.length === 0) return content[0].text;
        const results = [];
        for (const { toolCallId, toolName, input } of calls) {
          const output = { type: 'json', value: await call(toolName, input) };
          results.push({ type: 'tool-result', toolCallId, toolName, output });
        }
        messages.push({ role: 'assistant', content }, { role: 'tool', content: results });
      }
    }),

  saga: ({ calls, bytes, fails }) =>
    withRollback(activities, async (call) => {
      for (let n = 1; n <= calls.length; n++) await call('write', { n, bytes });
      if (fails) throw ApplicationFailure.nonRetryable('It changed its mind.');
    }),
});
