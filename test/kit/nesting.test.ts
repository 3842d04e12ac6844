import { expect, test } from '@jest/globals';
import { agentTool, defineAgent, defineTool, sagaTool } from 'backstitch';
import { scriptedModel, simulate, sweep } from 'backstitch/testing';
import { z } from 'zod';
import { call } from '../support/scripts.js';
import * as workflows from '../support/workflows.js';

const entries = new Map();
const base = { description: 'Writes.', input: z.object({ name: z.string() }), idempotent: true };
const put =
  (sign) =>
  (subject, { key }) =>
    void entries.set(key, [(subject.input ?? subject).name, sign]);
const keyed = defineTool({ ...base, execute: put(1), compensate: { idempotent: true, execute: put(-1) } });
const email = defineTool({ ...base, effect: 'irreversible', execute: put(1) });

function scenarioWith(innerModel) {
  const routine = sagaTool(workflows, 'moves', {
    description: 'Runs.',
    input: z.object({ moves: z.array(z.string()) }),
    tools: { keyed, email },
  });
  const helper = agentTool(defineAgent({ name: 'helper', model: innerModel, tools: { keyed, routine } }), {
    description: 'Helps.',
  });
  const model = scriptedModel([
    call('keyed', 'a'),
    { tool: 'helper', args: { request: 'Go.' } },
    'Done.',
    { tool: 'finish', args: { output: 'Done.' } },
  ]);
  const agent = defineAgent({ name: 'lead', model, tools: { keyed, helper } });
  const count = (name) => [...entries.values()].reduce((sum, [each, sign]) => sum + (each === name ? sign : 0), 0);
  const snapshot = () => Object.fromEntries([...'abcm'].map((name) => [name, count(name)]));
  const check = ({ c, m }, { outcome }) => outcome.status !== 'committed' || c === m;
  return () => (entries.clear(), { agent, input: 'Go.', snapshot, check });
}

test('an agent in an agent, with a saga in that, passes a sweep, and the saga is never half done', async () => {
  const inner = scriptedModel([
    call('keyed', 'b'),
    { tool: 'routine', args: { moves: ['keyed c', 'email m'] } },
    'Done.',
  ]);
  const { agent, input, snapshot } = scenarioWith(inner)();
  await simulate({ agent, input });
  expect(snapshot()).toEqual({ a: 1, b: 1, c: 1, m: 1 });
  expect((await sweep(scenarioWith(inner), { pairs: 150, random: 100 })).single).toBeGreaterThan(60);
});

test("a sweep keeps away from a nested agent's real model too", async () => {
  await expect(sweep(scenarioWith('openai/gpt-5'))).rejects.toThrow('Give the scenario a scripted `model`');
});
