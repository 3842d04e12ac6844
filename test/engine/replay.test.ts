import { expect, test } from '@jest/globals';
import { eventually, operator, questionOf, useEngine } from '../support/harness.js';
import { tools } from '../support/target.js';

// The replay itself is the harness's last step.
const engine = useEngine({}, { worker: false });

test("a decision that arrives together with the start of its question's workflow replays", async () => {
  const { start, handle, workflow, target } = engine.newTask();
  let stopped;
  // The worker stops during the workflow task that asks.
  const approval = () => ((stopped = first.shutdown()), true);
  const first = await engine.startWorker({ tools: { keyed: { ...tools.keyed, approval } } });
  await start('script', ['keyed a']);
  const question = await questionOf(handle);
  await stopped;
  const sinceAsked = async () => (await workflow.fetchHistory()).events.map(({ attributes }) => attributes).join(' ');
  await eventually(async () => (await sinceAsked()).includes('childWorkflowExecutionStarted'));
  const update = workflow.executeUpdate('backstitch.decide', {
    args: [{ id: question.id, action: 'approve', ...operator }],
  });

  await engine.startWorker();
  await update;
  expect([(await handle.result()).status, target.effects]).toEqual(['committed', ['+a']]);
  expect((await sinceAsked()).split('UpdateAccepted')[0].match(/workflowTaskCompleted/g)).toHaveLength(2);
});
