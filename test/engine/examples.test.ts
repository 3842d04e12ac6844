import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';

const run = (script, args, options) =>
  promisify(execFile)(
    process.execPath,
    ['--import', resolve('node_modules/tsx/dist/loader.mjs'), resolve(script), ...args],
    options,
  );

test("the demo's four scenes end as expected at the services", async () => {
  const { stdout } = await run('examples/travel/demo.ts', ['--auto'], { env: { ...process.env, DEMO_MODEL: '' } });
  expect(stdout).toContain('Model: scripted');
  expect(stdout).toContain('4 of 4 scenes ended as expected.');
}, 180_000);

test("the README's example is examples/quickstart.ts", async () => {
  expect(await readFile('README.md', 'utf8')).toContain(await readFile('examples/quickstart.ts', 'utf8'));
});

// It starts a server, and someone who brings their own should not have a binary fetched for them.
(process.env.BACKSTITCH_TEST_SERVER ? test : test.skip)('it charges, and then refunds', async () => {
  const cwd = await mkdtemp(join(tmpdir(), 'backstitch-test-'));
  const { stdout } = await run('examples/quickstart.ts', [], { cwd }).finally(() => rm(cwd, { recursive: true }));
  expect(stdout).toContain('rolled_back [ 4200, -4200 ]');
});

test('the sweep in docs/testing.md is examples/sweep.test.ts, has under 30 lines and passes', async () => {
  const example = await readFile('examples/sweep.test.ts', 'utf8');
  expect(await readFile('docs/testing.md', 'utf8')).toContain(example);
  expect(example.split('\n').length).toBeLessThan(30);
  expect((await run('examples/sweep.test.ts', [])).stdout).toMatch(/pass 1\b/);
});

test('the payment tools pass their sweep, on the stripe package and a stand-in for Stripe', async () => {
  expect((await run('examples/payments/sweep.test.ts', [])).stdout).toMatch(/pass 2\b/);
});
