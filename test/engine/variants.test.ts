import { expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { scriptedModel, simulate } from 'backstitch/testing';
import getPort from 'get-port';
import { eventually, useEngine } from '../support/harness.js';
import { call } from '../support/scripts.js';
import { gate, tools } from '../support/target.js';

let variants = () => ({});

/** After one write, it says who it is and what it was told on each turn. */
function modelNamed(name) {
  const { doGenerate, ...rest } = scriptedModel([call('keyed', 'a')]);
  async function tell(options) {
    const told = `${name}/${options.prompt[0].content}/${options.tools[0].description}`;
    return options.prompt.length > 2 ? scriptedModel(() => told).doGenerate(options) : doGenerate(options);
  }
  return { ...rest, doGenerate: tell };
}
const agent = defineAgent({
  name: 'shop',
  model: modelNamed('own'),
  instructions: 'Sell.',
  tools: { keyed: tools.keyed },
  variants: () => variants(),
});
const metricsAddress = `127.0.0.1:${await getPort({ host: '127.0.0.1' })}`;
const engine = useEngine({ agents: [agent], metricsAddress });

const OWN = 'own/Sell./A test tool.';
const terse = {
  weight: 100,
  instructions: 'Be brief.',
  model: modelNamed('small'),
  descriptions: { keyed: 'Writes.' },
};

test.each([
  [
    'keeps its variant when that gets no new tasks, with its latest text',
    { terse: { ...terse, weight: 0, instructions: 'Hush.' } },
    'small/Hush./Writes.',
  ],
  ['goes on as the agent is defined when its variant is withdrawn', {}, OWN],
])('a task in flight %s', async (_, changed, told) => {
  variants = () => ({ terse });
  const { start, handle, target } = engine.newTask();
  const slow = gate();
  target.on('+a', slow);
  await start('shop', 'Go.');
  await slow.reached;
  variants = () => changed;
  slow.open();
  expect([(await handle.result()).output, (await handle.status()).variant]).toEqual([told, 'terse']);
  expect((await engine.newTask().run('shop', 'Go.')).output).toBe(OWN);
});

test('metrics are labelled with the variant', async () => {
  const lines = await eventually(async () => {
    const all = (await (await fetch(`http://${metricsAddress}/metrics`)).text()).split('\n');
    return all.some((line) => /^backstitch_tasks_total.*variant="default".* 2$/.test(line)) && all;
  });
  for (const metric of ['tasks_total', 'model_tool_calls_total', 'tool_attempts_total', 'task_turns_count']) {
    expect(lines).toContainEqual(expect.stringMatching(new RegExp(`^backstitch_${metric}.*variant="terse".* 2$`)));
  }
});

test('tasks get variants by weight, the same one for the same id, and the rest get none', async () => {
  variants = async () => ({ b: { weight: 10, instructions: 'b' }, a: { weight: 30, instructions: 'a' } });
  const outputs = [];
  for (let n = 0; n < 300; n++)
    outputs.push((await simulate({ agent, input: 'Go.', id: `task-${n % 290}` })).outcome.output.split('/')[1]);
  const share = (instructions) => outputs.filter((each) => each === instructions).length / outputs.length;
  expect(['a', 'b', 'Sell.'].map(share)).toEqual([0.3, 0.1, 0.6].map((due) => expect.closeTo(due, 1)));
  expect(outputs.slice(290)).toEqual(outputs.slice(0, 10));
});

test.each([
  [() => Promise.reject(new Error('The store is down.')), 'The store is down.'],
  [() => ({ terse, other: { weight: 1 } }), 'over 100'],
  [() => ({ terse: { ...terse, descriptions: { keyd: 'Writes.' } } }), '"keyd", which is not a tool'],
])('unusable variants are logged, and stop no task (%#)', async (given, why) => {
  variants = given;
  const { id, run } = engine.newTask();
  expect((await run('shop', 'Go.')).output).toBe(OWN);
  expect(engine.logs).toContainEqual(
    expect.objectContaining({ task: id, level: 50, error: expect.stringContaining(why) }),
  );
});
