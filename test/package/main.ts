// Installs the package as a user would, and tries it on this Node and on any others that are given by path.
// It needs the registry, so it is no part of `npm test`. The git URL gives what is committed.
import { equal, match } from 'node:assert/strict';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { execute } from '../support/cli.js';

const nodes = [process.execPath, ...process.argv.slice(2)];
const scratch = await mkdtemp(join(tmpdir(), 'backstitch-package-'));
const [, example] = /```ts\n([^]*?)```/.exec(await readFile('README.md', 'utf8'));
const { exports, devDependencies } = JSON.parse(await readFile('package.json', 'utf8'));
const entryPoints = Object.keys(exports)
  .filter((entry) => exports[entry].require)
  .map((entry) => join('backstitch', entry));
const bin = (name) => resolve('node_modules/.bin', name);

async function run(cwd, file, ...args) {
  const { code, out, errors } = await execute(file, args, { cwd, timeout: 300_000 });
  equal(code, 0, `${file} ${args.join(' ')}\n${out}\n${errors}`);
  return out;
}

async function step(what, action) {
  const started = Date.now();
  await action();
  console.log(`ok  ${what} (${Math.round((Date.now() - started) / 1000)} s)`);
}

async function projectWith(name, source) {
  const project = join(scratch, name);
  await mkdir(project);
  await writeFile(join(project, 'package.json'), '{}');
  await step(`installs from ${name}`, () => run(project, 'npm', 'install', '--no-audit', '--prefer-offline', source));
  return project;
}

/** A folder of the project that is ESM or CommonJS, with the README's example in it. */
async function folderOf(project, type) {
  const folder = join(project, type);
  await mkdir(folder);
  await writeFile(join(folder, 'package.json'), JSON.stringify({ type }));
  await writeFile(join(folder, 'example.ts'), example);
  return folder;
}

const runsExample = (folder, node, ...args) =>
  step(`the README's example in ${folder.slice(scratch.length + 1)}: ${node} ${args.join(' ')}`, async () =>
    match(await run(folder, node, ...args), /rolled_back \[ 4200, -4200 \]/),
  );

async function tryTarball(tarball) {
  const project = await projectWith('tarball', tarball);
  const [esm, commonJs] = [await folderOf(project, 'module'), await folderOf(project, 'commonjs')];
  for (const folder of [esm, commonJs]) {
    await step('init writes an agent that passes its sweep', async () => {
      await run(folder, join(project, 'node_modules/.bin/backstitch'), 'init');
      match(await run(folder, 'npx', 'tsx', '--test', '--test-reporter=tap', 'agent.test.ts'), /pass 1\b/);
    });
  }
  // With the oldest settings in use, under which TypeScript does not know that Node can require ESM.
  const compile = [
    '--strict',
    '--skipLibCheck',
    '--module',
    'node16',
    '--target',
    'es2022',
    '--types',
    'node',
    '--typeRoots',
    resolve('node_modules/@types'),
  ];
  await step('it compiles to CommonJS', () => run(commonJs, bin('tsc'), ...compile, 'example.ts', 'agent.ts'));
  for (const node of nodes) {
    await runsExample(esm, node, '--import', 'tsx', 'example.ts');
    await runsExample(commonJs, node, 'example.js');
  }

  await step(
    'the client loads neither the worker nor the AI SDK, and only the MCP adapter needs its peer',
    async () => {
      await run(
        esm,
        process.execPath,
        '-e',
        `for (const name of ${JSON.stringify(entryPoints)}) if (!name.endsWith('mcp')) await import(name)`,
        '--input-type=module',
      );
      for (const name of ['ai', '@ai-sdk', '@temporalio/worker', '@temporalio/core-bridge'])
        await rm(join(project, 'node_modules', name), { recursive: true });
      await run(esm, process.execPath, '--input-type=module', '-e', "import 'backstitch/client'");
      await run(commonJs, process.execPath, '-e', "require('backstitch/client')");
    },
  );
}

async function tryGit() {
  const project = await projectWith('git', `git+file://${resolve('.')}`);
  await runsExample(await folderOf(project, 'commonjs'), nodes.at(-1), '--import', 'tsx', 'example.ts');
  const peer = '@modelcontextprotocol/client';
  await step('every entry point can be required', async () => {
    await run(
      project,
      'npm',
      'install',
      '--no-audit',
      '--prefer-offline',
      '--ignore-scripts',
      `${peer}@${devDependencies[peer]}`,
    );
    await run(project, process.execPath, '-e', `${JSON.stringify(entryPoints)}.forEach((name) => require(name))`);
  });
}

try {
  const [{ filename }] = JSON.parse(await run('.', 'npm', 'pack', '--json', '--silent', '--pack-destination', scratch));
  const tarball = join(scratch, filename);
  const linted = step('publint and arethetypeswrong', async () => {
    await run('.', bin('publint'), '--strict', tarball);
    await run('.', bin('attw'), tarball);
  });
  const results = await Promise.allSettled([linted.then(tryGit), tryTarball(tarball)]);
  for (const { reason } of results) if (reason) throw reason;
} finally {
  await rm(scratch, { recursive: true });
}
