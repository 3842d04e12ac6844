import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { historyText, questionOf, operator, useEngine } from '../support/harness.js';
import { call, modelFor, scriptedTasks } from '../support/scripts.js';
import { tools } from '../support/target.js';

const page = { ...tools.search, execute: ({ name }) => ({ name, text: 'x'.repeat(10_000) }) };
const agentTools = { page, approved: { ...tools.keyed, approval: true } };
const engine = useEngine(
  {
    agents: [
      defineAgent({ name: 'plain', model: modelFor, tools: agentTools }),
      defineAgent({ name: 'forgetful', model: modelFor, tools: agentTools, limits: { transcriptChars: 50_000 } }),
    ],
  },
  { worker: false },
);
const scripted = scriptedTasks(engine);

const pages = (names) => [...names].map((name) => call('page', name));
const namesIn = ({ prompt }) =>
  prompt
    .filter(({ role }) => role === 'tool')
    .map(({ content }) => content[0].output.value.result.name ?? '!')
    .join('');

test('a long transcript reaches the model whole, also on a worker that has not seen its start', async () => {
  const first = await engine.startWorker();
  const { start, handle, scenes, workflow } = scripted(
    ...pages('abcd'),
    call('approved', 'w'),
    ...pages('ef'),
    'Done.',
  );
  await start();
  const question = await questionOf(handle);
  await first.shutdown();
  await engine.startWorker();
  await handle.approve(question.id, operator);

  expect((await handle.result()).status).toBe('committed');
  expect(scenes.map(namesIn)).toEqual(['', 'a', 'ab', 'abc', 'abcd', 'abcd!', 'abcd!e', 'abcd!ef']);
  expect((await historyText(workflow)).match(/"omitted"/g)).toHaveLength(1);
});

test('turns that were trimmed stay out of later prompts', async () => {
  await engine.startWorker();
  const replies = [...pages('abcdefg'), 'Done.'];
  const { run, scenes } = scripted({ everyTurn: () => replies.shift() });
  await run('forgetful');
  expect(scenes.map(namesIn)).toEqual(['', 'a', 'ab', 'abc', 'abcd', 'de', 'def', 'defg']);
});

test('what middleware marks in one prompt is not in the next', async () => {
  await engine.startWorker();
  const marks = [];
  const marking = (reply) => (scene) => {
    const parts = scene.prompt.flatMap(({ content }) => content);
    marks.push(parts.filter((part) => part.providerOptions).length);
    for (const part of parts) part.providerOptions = { provider: { cache: true } };
    return reply;
  };
  await scripted(...[...pages('abcd'), 'Done.'].map(marking)).run();
  expect(marks).toEqual([0, 0, 0, 0, 0]);
});
