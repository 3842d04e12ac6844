import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import { scriptedModel } from 'backstitch/testing';
import { createWorker } from 'backstitch/worker';
import { z } from 'zod';

const execute = () => {};
const tool = { description: 'Books.', input: z.object({}), execute, compensate: execute };
const agent = { name: 'concierge', model: scriptedModel([]), tools: { book: tool } };
const withTool = (change) => ({ agents: [{ ...agent, tools: { book: { ...tool, ...change } } }] });

test.each([
  [
    'no way to undo',
    withTool({ compensate: undefined }),
    /^Tool "book" of agent "concierge" is not valid: it has no way to be undone/,
  ],
  ['a misspelt option', withTool({ idempotant: true }), /"book".*Unrecognized key: "idempotant"/],
  [
    'a misspelt option of a compensation',
    withTool({ compensate: { execute, retries: 3 } }),
    /compensate: Unrecognized key: "retries"/,
  ],
  ['an unknown effect', withTool({ effect: 'send' }), /effect: .*"read"\|"write"\|"irreversible"\|"keep"/],
  [
    'a compensation for an irreversible tool',
    withTool({ effect: 'irreversible' }),
    /`compensate` does not go with the effect 'irreversible'/,
  ],
  ['a write that would be held', withTool({ hold: true }), /`hold` does not go with the effect 'write'/],
  [
    'a capture with nothing to restore it',
    withTool({ effect: 'keep', compensate: undefined, capture: execute }),
    /`capture` does not go with/,
  ],
  ['no execute', withTool({ execute: undefined }), /execute: expected a function/],
  ['a duration without a unit', withTool({ timeout: '30' }), /timeout: expected milliseconds or text/],
  ['unbounded retries', withTool({ retry: { attempts: Infinity } }), /retry.attempts/],
  ['a shape in place of a schema', withTool({ input: { id: z.string() } }), /input: expected a zod schema/],
  ['no description', withTool({ description: undefined }), /"book".*needs a description/],
  [
    'a date that a model cannot be shown',
    withTool({ input: z.object({ on: z.date() }) }),
    /"book".*a model cannot be shown: Date/,
  ],
  [
    'a union at the root',
    withTool({ input: z.union([z.object({}), z.string()]) }),
    /"book".*only an object at the root/,
  ],
  [
    'a name that providers refuse',
    { agents: [{ ...agent, tools: { 'book it': tool } }] },
    /"book it".*has a name that is not valid/,
  ],
  ["a built-in's name", { agents: [{ ...agent, tools: { finish: tool } }] }, /"finish".*built-in/],
  [
    'no model',
    { agents: [{ ...agent, model: undefined }] },
    /^Agent "concierge" is not valid: model: expected an AI SDK/,
  ],
  ['an invalid example', withTool({ examples: [{}, 7] }), /"book".*invalid example 2: .*expected object/],
  ['an unknown required tool', withTool({ requires: ['serch'] }), /requires "serch", which is not another tool/],
  [
    'an identity that is not in the input',
    withTool({ identity: ['orderId'] }),
    /names "orderId", which is not in its input/,
  ],
  ['a cached write', withTool({ cache: true }), /`cache` does not go with the effect 'write'/],
  [
    'a tool in two groups',
    { agents: [{ ...agent, groups: { more: { description: 'More.', tools: agent.tools } } }] },
    /given twice/,
  ],
  ['two agents of one name', { agents: [agent, agent] }, /Two agents are named "concierge"/],
  [
    "a saga's tool",
    { tools: { book: { ...tool, compensate: undefined } }, workflowsPath: 'x' },
    /^Tool "book" is not valid/,
  ],
  ['a missing workflow file', { workflowsPath: 'nowhere.js' }, /no workflow file at .*nowhere.js/],
])('%s stops the worker before it connects', async (_, options, message) => {
  await expect(createWorker({ ...options, address: '127.0.0.1:1' })).rejects.toMatchObject({
    name: 'DefinitionError',
    message: expect.stringMatching(message),
  });
});

test.each([
  [
    'an agent that a saga would hide',
    { agents: [{ ...agent, name: 'script' }], workflowsPath: 'test/support/workflows.ts' },
    /"script" has the name of an export/,
  ],
  ['nothing to run', {}, /nothing to run/],
])('%s stops the worker', async (_, options, message) => {
  await expect(createWorker(options)).rejects.toMatchObject({
    name: 'DefinitionError',
    message: expect.stringMatching(message),
  });
});

test('the public types accept right programs and refuse wrong ones', () => {
  const { stdout, status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'test/types']);
  expect([stdout.toString(), status]).toEqual(['', 0]);
});
