import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { defineAgent, Unavailable } from 'backstitch';
import { eventually, operator, questionOf, statesOf, useEngine } from '../support/harness.js';
import { call, modelFor, scriptedTasks } from '../support/scripts.js';
import { fault, gate, SETTLED_AFTER, tools } from '../support/target.js';

const engine = useEngine({ agents: [defineAgent({ name: 'plain', model: modelFor, tools })] });

// It only waits, so it runs beside the other tests of this file.
let patient;
beforeAll(() => {
  patient = scriptedTasks(engine)(call('keyed', 'a'), () => sleep(90_000, 'Done.'));
  return patient.start();
});

const keysOf = (requests) => new Set(requests.map(({ key }) => key));

/** Counted from when the attempt was handed out, which is a little before the target saw it. */
const expectSettled = (at, first) => expect(at - first.at).toBeGreaterThan(SETTLED_AFTER - 700);

describe('an answer that says nothing happened', () => {
  test('a rejection is not retried, and its code and details reach the saga', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.reject);
    const { output } = await run('script', ['try keyed a']);
    expect(output).toEqual([
      {
        kind: 'rejected',
        code: 'declined',
        details: { retry: false },
        tool: 'keyed',
        step: 1,
        message: 'keyed, step 1 failed: The target said no.',
      },
    ]);
    expect(target.requests).toHaveLength(1);
  });

  test('an unavailable target is retried under the same key', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.unavailable, fault.unavailable);
    expect((await run('script', ['blind a'])).status).toBe('committed');
    expect(target.effects).toEqual(['+a']);
    expect(target.requests.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
    expect(keysOf(target.requests).size).toBe(1);
  });

  test('retries are bounded, and the step is then not applied and not undone', async () => {
    const { run, target } = engine.newTask();
    target.always('+b', fault.unavailable);
    expect(await run('script', ['keyed a', 'blind b'])).toMatchObject({ status: 'rolled_back', reason: { step: 2 } });
    expect(target.requestsFor('+b')).toHaveLength(3);
    expect(target.effects).toEqual(['+a', '-a']);
  });

  test('retryAfter is honoured', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', () => Promise.reject(new Unavailable('Slow down.', { retryAfter: '2s' })));
    await run('script', ['keyed a']);
    expect(target.requests[1].at - target.requests[0].at).toBeGreaterThanOrEqual(2000);
  });

  test('a cancel ends the wait for a retry', async () => {
    const { start, handle, target } = engine.newTask();
    target.always('+a', fault.unavailable);
    await start('script', ['patient a']);
    await eventually(async () => (await handle.status()).steps[0]?.problem);
    await handle.cancel();
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.requests).toHaveLength(1);
  });
});

describe('a target with keys', () => {
  test('a charge whose reply is lost is made once', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.loseReply);
    expect((await run('script', ['keyed a'])).output).toEqual([{ id: 'a-1' }]);
    expect(target.effects).toEqual(['+a']);
    expect(target.requests).toHaveLength(2);
  });

  test('a tool that outlives its timeout is aborted, and retried under the same key', async () => {
    const { run, target } = engine.newTask();
    const slow = gate();
    target.on('+a', slow);
    expect((await run('script', ['keyedBriefly a'])).status).toBe('committed');
    expect(target.requests.map(({ signal }) => signal.aborted)).toEqual([true, false]);
    slow.open();
    await slow.reached;
    expect(keysOf(target.requests).size).toBe(1);
    expect(target.effects).toEqual(['+a']);
  });

  test.each(['reject', 'unavailable'])('after a lost reply, "%s" does not prove that nothing landed', async (later) => {
    const { start, handle, target } = engine.newTask();
    target.on('+a', fault.loseReply, fault[later], fault[later]);
    await start('script', ['try keyedBriefly a']);
    const question = await questionOf(handle);
    expect(question.kind).toBe('unknown_outcome');
    expect(await statesOf(handle)).toEqual(['unknown']);
    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect((await handle.result()).output).toEqual([{ id: 'a-1' }]);
    expect(target.effects).toEqual(['+a']);
  });

  test('a key that the target may have forgotten is not sent again', async () => {
    const { start, handle, target } = engine.newTask();
    target.on('+a', fault.loseReply);
    await start('script', ['forgetful a']);
    expect((await questionOf(handle)).kind).toBe('unknown_outcome');
    expect(target.requests).toHaveLength(1);
  });

  test('a write in doubt is settled and undone even after a cancel', async () => {
    const { start, handle, target } = engine.newTask();
    const slow = gate(fault.loseReply);
    target.on('+a', slow);
    await start('script', ['keyed a']);
    await slow.reached;
    await handle.cancel();
    slow.open();
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '-a']);
  });
});

describe('a repeatable write', () => {
  test('is sent again, and a stray attempt cannot land after the next write or the compensation', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.landAfter(2000));
    await run('script', ['upsert a', 'keyed b', 'throw']);
    expect(target.effects).toEqual(['+a', '+a', '+b', '-b', '-a']);
    expectSettled(target.requestsFor('+b')[0].at, target.requests[0]);
  });
});

describe('a target with a look-up', () => {
  test('a write that is found is applied with the output found', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.loseReply);
    await run('script', ['lookedUp a', 'throw']);
    expect(target.effects).toEqual(['+a', '-a']);
    expect(target.requestsFor('-a')[0].subject).toEqual({ input: { name: 'a' }, output: { id: 'a-1' } });
    expect(target.requestsFor('?+a')[0].key).toBe(target.requests[0].key);
  });

  test('"not found" does not count while a slow request may still land', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.landAfter(2000));
    expect((await run('script', ['lookedUp a'])).status).toBe('committed');
    expect(target.requestsFor('?+a').length).toBeGreaterThan(1);
    expect(target.requestsFor('+a')).toHaveLength(1);
    expect(target.effects).toEqual(['+a']);
  });

  test('"not found" after the settling time lets it be sent again', async () => {
    const { run, target } = engine.newTask();
    target.on('+a', fault.loseRequest);
    expect((await run('script', ['lookedUp a'])).status).toBe('committed');
    const [first, second] = target.requestsFor('+a');
    expectSettled(second.at, first);
    expect(target.effects).toEqual(['+a']);
  });

  test.each([
    ['cannot tell', () => ({ status: 'pending' })],
    ['throws Rejected', fault.reject],
    ['returns nothing', () => undefined],
  ])('a look-up that %s is bounded and escalates, and retry looks again', async (_, lookUp) => {
    const { start, handle, target } = engine.newTask();
    target.on('+a', fault.loseReply).always('?+a', lookUp);
    await start('script', ['lookedUp a']);
    const question = await questionOf(handle);
    expect(target.requestsFor('?+a').length).toBeLessThanOrEqual(6);
    target.on('?+a');
    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect((await handle.result()).status).toBe('committed');
    expect(target.requestsFor('+a')).toHaveLength(1);
  });
});

describe('a target with neither', () => {
  async function inDoubt(theFault, moves) {
    const task = engine.newTask();
    task.target.on('+a', theFault);
    await task.start('script', moves);
    return { ...task, question: await questionOf(task.handle) };
  }

  test('escalates once the settling time has passed, and "applied" gives the saga its output', async () => {
    const { handle, target, question } = await inDoubt(fault.loseReply, ['blind a']);
    expect(question).toMatchObject({
      kind: 'unknown_outcome',
      input: { name: 'a' },
      problem: { message: 'socket hang up' },
    });
    expectSettled(question.askedAt, target.requests[0]);
    await handle.resolve(question.id, { action: 'applied', output: { id: 'seen', at: new Date(5) }, ...operator });
    expect((await handle.result()).output).toEqual([{ id: 'seen', at: new Date(5) }]);
    expect(target.requests).toHaveLength(1);
  });

  test('"not_applied" fails the step, which is then not undone', async () => {
    const { handle, target, question } = await inDoubt(fault.loseRequest, ['keyed z', 'blind a']);
    await handle.resolve(question.id, { action: 'not_applied', ...operator });
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+z', '-z']);
  });

  test('"retry" sends it once more', async () => {
    const { handle, target, question } = await inDoubt(fault.loseRequest, ['blind a']);
    await handle.resolve(question.id, { action: 'retry', ...operator });
    expect((await handle.result()).status).toBe('committed');
    expect(target.effects).toEqual(['+a']);
  });

  test('a cancel waits for the answer, and the write is then undone', async () => {
    const { handle, target, question } = await inDoubt(fault.loseReply, ['keyed z', 'blind a']);
    await handle.cancel();
    await handle.resolve(question.id, { action: 'applied', output: { id: 'a-2' }, ...operator });
    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+z', '+a', '-a', '-z']);
  });
});

describe('a read', () => {
  test('is retried after any error, and then fails to its caller', async () => {
    const { run, target } = engine.newTask();
    target
      .on('read a', fault.loseRequest, fault.unavailable)
      .always('read b', fault.loseRequest)
      .on('read c', fault.reject);
    const { output } = await run('script', ['search a', 'try search b', 'try search c']);
    expect(output).toMatchObject([{ found: 'a' }, { kind: 'error' }, { kind: 'rejected' }]);
    expect(['a', 'b', 'c'].map((name) => target.requestsFor(`read ${name}`).length)).toEqual([3, 3, 1]);
  });
});

test('a 90-second model call is made once, and does not fill the log', async () => {
  expect((await patient.handle.result()).status).toBe('committed');
  expect(patient.scenes).toHaveLength(2);
  expect(engine.logs.filter((line) => line.level >= 40 && JSON.stringify(line).includes(patient.id))).toEqual([]);
  expect(engine.logs.filter(({ msg }) => msg.includes('TMPRL1104'))).toEqual([]);
}, 120_000);
