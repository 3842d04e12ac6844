import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, test } from '@jest/globals';
import { defineAgent } from 'backstitch';
import { mcpServer } from 'backstitch/mcp';
import { scriptedModel, sweep } from 'backstitch/testing';
import { fileTools } from '../../examples/files.js';
import { operator, questionOf, useEngine } from '../support/harness.js';
import { abort, modelFor, scriptedTasks } from '../support/scripts.js';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'backstitch-test-')));
const [original, folder, trash, graphFile] = ['original', 'folder', 'trash', 'graph.jsonl'].map((name) =>
  join(root, name),
);
for (const path of [join(original, 'docs'), folder, trash]) mkdirSync(path, { recursive: true });
const FILES = {
  'windows.txt': '\uFEFFfirst\r\nsecond \u{1F9F5}\r\n',
  'notes.md': 'no newline at the end',
  'empty.txt': '',
  'docs/latin1.txt': Buffer.from('caf\xe9', 'latin1'),
};
for (const [name, content] of Object.entries(FILES)) writeFileSync(join(original, name), content);

function reset() {
  for (const path of [folder, trash])
    for (const name of readdirSync(path)) rmSync(join(path, name), { recursive: true });
  cpSync(original, folder, { recursive: true });
}
beforeEach(reset);

const bytesIn = (path) =>
  Object.fromEntries(
    readdirSync(path, { recursive: true }).map((name) => [
      name,
      statSync(join(path, name)).isFile() ? readFileSync(join(path, name), 'hex') : 'folder',
    ]),
  );

const memory = mcpServer({
  command: process.execPath,
  args: ['node_modules/@modelcontextprotocol/server-memory/dist/index.js'],
  env: { MEMORY_FILE_PATH: graphFile },
  stderr: 'ignore',
});
const memoryTools = {
  // Its result has only the entities that were new.
  remember: memory.tool('create_entities', {
    compensate: {
      tool: 'delete_entities',
      args: ({ output }) => ({ entityNames: output.entities.map(({ name }) => name) }),
    },
  }),
  forget: memory.tool('delete_entities', {
    capture: ({ entityNames }, call) => memory.call('open_nodes', { names: entityNames }, call),
    async compensate({ before: { entities, relations } }, call) {
      await memory.call('create_entities', { entities }, call);
      await memory.call('create_relations', { relations }, call);
    },
  }),
};
const files = fileTools(folder, trash);
const agent = (name, tools) => defineAgent({ name, model: modelFor, tools });
const engine = useEngine({
  agents: [agent('editor', files.tools), agent('trashless', fileTools(folder).tools), agent('recorder', memoryTools)],
});
const scripted = scriptedTasks(engine);
afterAll(() => rmSync(root, { recursive: true }));

const at = (name) => join(folder, name);
const write = (name, content) => ({ tool: 'writeFile', args: { path: at(name), content } });
const edit = (name, oldText, newText) => ({
  tool: 'editFile',
  args: { path: at(name), edits: [{ oldText, newText }] },
});
const move = (from, to) => ({ tool: 'moveFile', args: { source: at(from), destination: at(to) } });

test('an agent edits, moves and creates files and fails, and the folder is byte for byte as before', async () => {
  let atItsWorst;
  const { run, handle } = scripted(
    edit('windows.txt', 'second', 'third'),
    move('windows.txt', 'docs/moved.txt'),
    write('windows.txt', 'a new file in its place'),
    write('notes.md', 'overwritten'),
    write('empty.txt', 'filled'),
    edit('notes.md', 'not in it', 'anything'),
    write('docs/latin1.txt', 'could not be put back'),
    move('docs', 'papers'),
    () => ((atItsWorst = bytesIn(folder)), abort),
  );
  expect(await run('editor')).toMatchObject({ status: 'rolled_back', leftovers: [] });
  expect(Object.keys(atItsWorst)).toContain('papers/moved.txt');
  expect((await handle.status()).steps.map(({ state }) => state).join(' ')).toBe(
    'undone undone undone undone undone failed failed undone',
  );
  expect(bytesIn(folder)).toEqual(bytesIn(original));
});

test('the outcome lists what the server has no way to remove', async () => {
  const { start, handle } = scripted(
    write('notes.md', 'overwritten'),
    { tool: 'makeFolder', args: { path: at('new') } },
    write('new/a.txt', 'a'),
    abort,
  );
  await start('trashless');
  const question = await questionOf(handle);
  expect(question.problem.message).toBe('The server has no way to remove a file.');
  await handle.resolve(question.id, { action: 'leave', ...operator });
  expect(await handle.result()).toMatchObject({
    status: 'partial',
    leftovers: [{ step: 3 }],
    kept: [{ tool: 'makeFolder' }],
  });
  expect(bytesIn(folder)).toEqual({ ...bytesIn(original), new: 'folder', 'new/a.txt': '61' });
});

test('the file tools pass a sweep', async () => {
  const model = scriptedModel([
    edit('windows.txt', 'second', 'third'),
    move('notes.md', 'docs/notes.md'),
    write('notes.md', 'new'),
    'Done.',
  ]);
  const editor = agent('editor', files.tools);
  const scenario = () => (reset(), { agent: editor, model, input: 'Go.', snapshot: () => bytesIn(folder) });
  expect((await sweep(scenario, { pairs: 0, random: 0 })).single).toBeGreaterThan(100);
});

test("the memory server's graph is as before, with what was there already and what was deleted", async () => {
  const entity = (name) => ({ name, entityType: 'city', observations: [`${name} is by the sea`] });
  const lines = [
    { type: 'entity', ...entity('Lisbon') },
    { type: 'entity', ...entity('Porto') },
    { type: 'relation', from: 'Lisbon', to: 'Porto', relationType: 'near' },
  ].map((line) => JSON.stringify(line));
  writeFileSync(graphFile, lines.join('\n'));
  let atItsWorst;
  const { run } = scripted(
    { tool: 'remember', args: { entities: [entity('Lisbon'), entity('Faro')] } },
    { tool: 'forget', args: { entityNames: ['Porto'] } },
    () => ((atItsWorst = readFileSync(graphFile, 'utf8')), abort),
  );
  expect((await run('recorder')).status).toBe('rolled_back');
  expect([atItsWorst.includes('Faro'), atItsWorst.includes('Porto')]).toEqual([true, false]);
  expect(readFileSync(graphFile, 'utf8')).toBe(lines.join('\n'));
});
