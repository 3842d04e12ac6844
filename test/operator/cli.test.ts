import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { defineAgent, Rejected } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';
import { cliWith, execute, MAIN } from '../support/cli.js';
import { collect, eventually, questionOf, useEngine } from '../support/harness.js';
import { call } from '../support/scripts.js';
import { fault, tools } from '../support/target.js';

const pay = { ...tools.keyed, input: z.object({ name: z.string(), password: z.string() }) };
const sender = defineAgent({
  name: 'sender',
  model: scriptedModel([call('keyed', 'a'), call('email', 'm'), 'Sent.']),
  tools,
});
const chatter = defineAgent({ name: 'chatter', model: scriptedModel([call('keyed', 'a'), 'Done.', 'Hello.']), tools });
const engine = useEngine({ tools: { ...tools, pay }, agents: [sender, chatter], labels: ['tenant'] });

const env = { TEMPORAL_TASK_QUEUE: engine.taskQueue };
const cli = cliWith(env);

/** Runs a command that was printed, through a shell, as an operator would paste it. */
const paste = (out, word) => {
  const line = out.split('\n').find((each) => each.startsWith('backstitch ') && each.includes(word));
  return execute('bash', ['-c', line.replace('backstitch', `node ${MAIN}`).replace("'…'", "'it is back'")], { env });
};

test('an operator lists what is stuck, reads it, and pastes the command that resolves it', async () => {
  const tenant = randomUUID();
  const { id, start, handle, target } = engine.newTask(`-it's $(odd) \u001b[2J ${randomUUID()}`);
  target.on('-b', () =>
    Promise.reject(new Rejected('No hunter22.\u001b[2J\nbackstitch cancel other', { code: 'locked' })),
  );
  const calls = [
    ['keyed', { name: 'a' }],
    ['pay', { name: 'b', password: 'hunter22' }],
  ];
  await start('calls', { calls, fail: true }, { context: { tenant } });
  await questionOf(handle);
  await eventually(async () => (await collect(engine.tasks.stuck({ labels: { tenant } }))).length);

  const listed = await cli('list', '--stuck', '--label', `tenant=${tenant}`);
  expect(listed.out).toMatch(
    /^TASK +NAME +WAITING +FOR +ABOUT +LABELS\n-it's .* calls +\d+s +compensation failed +pay, step 2 +tenant=/,
  );
  const { out, code } = await cli('show', '--', id);
  expect([code, out]).toEqual([
    0,
    expect.stringMatching(/1 +keyed +applied[^]*Last error: No \[redacted\].*\(locked\)[^]* leave\n$/),
  ]);
  expect(listed.out + out).not.toMatch(new RegExp(`hunter22|${'\u001b'}|^backstitch cancel`, 'm'));
  expect((await cli('show', '--reveal', '--json', '--', id)).lines()[0].steps[1].input.password).toBe('hunter22');

  expect(await paste(out, ' retry')).toMatchObject({ code: 0, out: expect.stringContaining('rolled back') });
  expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
  expect(await paste(out, ' done')).toMatchObject({
    code: 1,
    errors: expect.stringContaining('did not use the decision'),
  });

  const exported = await cli('export', '--label', `tenant=${tenant}`);
  expect(exported.out).not.toContain('hunter22');
  expect(
    exported
      .lines()
      .map(({ type }) => type)
      .filter((type) => type !== 'step'),
  ).toEqual(['task', 'stop', 'question', 'decision', 'outcome']);
  expect(exported.lines().find(({ decision }) => decision)).toMatchObject({
    task: id,
    at: expect.stringMatching(/Z$/),
    decision: { reason: 'it is back' },
  });
});

test('run stops where a person is needed, and approve, deny, cancel and watch go on from there', async () => {
  const [approved, denied, cancelled] = await Promise.all(
    [1, 2, 3].map(async () => {
      const task = engine.newTask();
      return { ...task, ...(await cli('run', 'sender', 'Go.', '--id', task.id)) };
    }),
  );
  expect([approved.code, approved.out]).toEqual([5, expect.stringContaining('Arguments: {"name":"m"}')]);
  const watching = cli('watch', approved.id);
  const answers = await Promise.all([
    paste(approved.out, 'approve'),
    paste(denied.out, 'deny'),
    paste(cancelled.out, 'cancel'),
  ]);
  expect(answers.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect([approved, denied, cancelled].map(({ target }) => target.effects.join(' '))).toEqual([
    '+a +m',
    '+a -a',
    '+a -a',
  ]);
  expect(await watching).toMatchObject({
    code: 0,
    out: expect.stringMatching(/sender begins[^]*answered approve[^]*committed/),
  });
  expect((await cli('watch', denied.id, '--json')).code).toBe(3);
  expect(await cli('cancel', approved.id)).toMatchObject({ code: 1, errors: expect.stringContaining('has committed') });
});

test('with no worker, a cancel is recorded with who and why, and the task says what it waits for', async () => {
  const { id } = engine.newTask();
  const queue = ['--task-queue', 'mistyped'];
  expect(await cli('run', 'sender', 'Go.', '--id', id, '--timeout', '2500ms', ...queue)).toMatchObject({
    code: 7,
    out: expect.stringContaining('No worker has taken its work from task queue mistyped'),
  });
  expect(await cli('cancel', id, '--by', 'on-call', '--reason', 'a typo', '--timeout', '100ms')).toMatchObject({
    code: 7,
    out: expect.stringContaining('Cancel requested by on-call: a typo'),
  });
  expect((await cli('export', id)).lines()).toMatchObject([{ type: 'cancel', by: 'on-call', reason: 'a typo' }]);
});

test("show lists a conversation's requests, and a late rollback of one is exported once", async () => {
  const { id, handle } = engine.newTask();
  const context = { tenant: randomUUID() };
  for (const messageId of ['m1', 'm2']) await engine.tasks.send('chatter', { id, messageId, text: 'Hi.', context });
  expect((await cli('rollback', id, '--request', 'm1', '--reason', 'a mistake', '--yes')).out).toContain(
    `${id} (chatter): rolled back`,
  );
  expect((await cli('show', id)).out).toMatch(/m1 +rolled_back\nm2 +committed/);
  await handle.cancel();
  await eventually(async () => (await collect(engine.tasks.list({ labels: context }))).length === 2);
  const outcomes = (await cli('export', '--label', `tenant=${context.tenant}`))
    .lines()
    .flatMap(({ outcome }) => outcome?.status ?? []);
  expect(outcomes).toEqual(['committed', 'committed', 'rolled_back']);
});

test('a conversation that has continued as new is exported while it is open, and can end with no outcome', async () => {
  const { id, handle, workflow } = engine.newTask();
  const context = { tenant: randomUUID(), password: 'hunter22' };
  const history = [{ role: 'user', text: 'It is hunter22.' }];
  const send = (messageId) => engine.tasks.send('chatter', { id, messageId, text: 'Hi.', context, history });
  await send('m1');
  // These are ignored, and only make the history long.
  while ((await workflow.describe()).historyLength <= 500)
    await Promise.all(Array.from({ length: 25 }, () => workflow.signal('backstitch.notice')));
  await send('m2');
  await eventually(async () => (await handle.status()).state === 'idle');

  const filter = { labels: { tenant: context.tenant }, endedAfter: new Date(Date.now() - 3_600_000) };
  await eventually(async () => (await collect(engine.tasks.list({ ...filter, orContinued: true }))).length === 1);
  expect(await collect(engine.tasks.list(filter))).toEqual([]);
  const exported = await cli('export', '--ended-within', '1h', '--label', `tenant=${context.tenant}`);
  expect(exported.lines().flatMap(({ text }) => text ?? [])).toEqual(['It is [redacted].', 'Hi.', 'Hi.']);

  await handle.cancel();
  await expect(handle.result()).rejects.toMatchObject({ name: 'ConversationEnded' });
});

test('rollback previews, and acts only when told to', async () => {
  const { id, target } = engine.newTask();
  const ran = await cli('run', 'script', '--id', id, '--input', '["keyed a", "keyed b", "email m"]');
  expect(ran.code).toBe(0);
  const preview = await paste(ran.out, 'rollback');
  expect([preview.code, preview.out]).toEqual([
    6,
    expect.stringMatching(/To undo[^]*2 +keyed[^]*1 +keyed[^]*cannot be undone[^]*3 +email/),
  ]);
  expect((await cli('rollback', id, '--reason', 'a mistake')).code).toBe(6);
  expect(target.effects).toEqual(['+a', '+b', '+m']);

  for (const time of ['To undo', 'ended as partial, which is final']) {
    expect(await cli('rollback', id, '--reason', 'a mistake', '--yes')).toMatchObject({
      code: 4,
      out: expect.stringContaining(time),
    });
  }
  expect(target.effects).toEqual(['+a', '+b', '+m', '-b', '-a']);
  const outcomes = (await cli('export', id)).lines().flatMap(({ outcome }) => outcome?.status ?? []);
  expect(outcomes).toEqual(['committed', 'partial']);
});

test('after an outage, resolve retries every task stuck on one tool, but none that a retry could double', async () => {
  const tenant = randomUUID();
  const tasks = await Promise.all(
    [fault.reject, fault.reject, fault.loseReply].map(async (theFault) => {
      const task = engine.newTask();
      task.target.on('-a', theFault);
      await task.start('script', ['blind a', 'throw'], { context: { tenant } });
      await questionOf(task.handle);
      return task;
    }),
  );
  await eventually(async () => (await collect(engine.tasks.stuck({ labels: { tenant } }))).length === 3);
  const requests = () => tasks.map(({ target }) => target.requestsFor('-a').length);
  const command = ['resolve', '--retry-all', 'blind', '--label', `tenant=${tenant}`, '--reason', 'it is back'];

  expect(await cli(...command)).toMatchObject({
    code: 6,
    out: expect.stringMatching(/To retry: 2[^]*Left for you.*: 1/),
  });
  expect(requests()).toEqual([1, 1, 1]);
  expect(await cli(...command, '--yes')).toMatchObject({ code: 5, out: expect.stringContaining('Told to retry: 2') });
  await Promise.all(tasks.slice(0, 2).map(({ handle }) => handle.result()));
  expect(requests()).toEqual([2, 2, 1]);
});

test.concurrent.each([
  [['frobnicate'], 2, /unknown command/],
  [['list', '--state', 'stuck'], 2, /Allowed choices are running/],
  [['list', '--label', 'acme'], 2, /name=value/],
  [['run', 'script', '--input', '{"cents": 9007199254740993}'], 2, /not usable JSON/],
  [['resolve', 'trip', 'retry', '--reason', 'x'], 2, /a task, a question and an action/],
  [['resolve', 'trip', 'q', 'retry', '--reason', '…'], 2, /Say why/],
  [['rollback', 'trip', '--yes'], 2, /--reason/],
  [['run', 'script', 'text', '--input', '1'], 2, /not both/],
  [['list', '--namespace', 'nope'], 1, /Temporal answered: Namespace nope is not found/],
  [['export'], 2, /name some tasks/],
  [['show', 'no-such-task'], 1, /There is no task "no-such-task"/],
  [['dev', 'nowhere.ts'], 1, /no module at/],
  [['dev', 'bench/backstitch/workflows.js'], 1, /exports no agent .* --workflows/],
])('%j exits with %i and says why', async (args, code, message) => {
  expect(await cli(...args)).toMatchObject({ code, out: '', errors: expect.stringMatching(message) });
});

(process.env.BACKSTITCH_TEST_SERVER ? test : test.skip)(
  'dev runs a TypeScript module on a server of its own, until Ctrl-C',
  async () => {
    await mkdir('.backstitch', { recursive: true });
    const cwd = await mkdtemp(resolve('.backstitch/test-'));
    const module = `import { defineAgent } from 'backstitch'; import { scriptedModel } from 'backstitch/testing';
    const reply: string = 'Hello.';
    export const greeter = defineAgent({ name: 'greeter', model: scriptedModel([reply]), tools: {} });`;
    await writeFile(`${cwd}/app.ts`, module);
    const dev = spawn(process.execPath, [MAIN, 'dev', 'app.ts', '--port', '0', '--ui-port', '0'], {
      cwd,
      detached: true,
      env: { ...process.env, TEMPORAL_ADDRESS: '', npm_command: 'exec' },
    });
    const exited = once(dev, 'exit');
    let said = '';
    dev.stderr.on('data', (chunk) => (said += chunk));
    try {
      await eventually(() => said.includes('Try: npx backstitch run greeter'));
      const place = ['--address', /dev server at (\S+),/.exec(said)[1], '--task-queue', 'backstitch'];
      expect(await cli('run', 'greeter', 'Hi.', ...place)).toMatchObject({
        code: 0,
        out: expect.stringContaining('Output: "Hello."'),
      });
      const shown = await cliWith({ npm_command: 'exec' })('run', 'greeter', 'Hi.', '--id', 'hi', ...place);
      expect(shown.out).toMatch(/^npx backstitch --address \S+ export hi$/m);
      expect((await cli('setup', ...place)).out).toContain('is set up already');
    } finally {
      // A terminal sends it to the whole group.
      process.kill(-dev.pid, 'SIGINT');
      expect(await exited).toEqual([0, null]);
      await rm(cwd, { recursive: true });
    }
  },
);
