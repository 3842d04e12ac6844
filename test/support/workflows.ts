import {
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  executeChild,
  proxyActivities,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { childTasks, defineSaga, StepFailed, TaskFailed } from 'backstitch/workflow';
import { z } from 'zod';

/**
 * Plays a list of moves: `'keyed a'` calls that tool with the name a, `'try keyed a'` catches its failure, and
 * `'throw'`, `'sleep 100'` (Temporal's) and `'wait 100'` (the task's own) do as they say. A list of lists runs as parallel branches.
 */
async function play(steps, moves, task) {
  const results = [];
  for (const move of moves) {
    if (Array.isArray(move)) {
      results.push(await Promise.all(move.map((branch) => play(steps, branch, task))));
      continue;
    }
    const [word, name, rest] = move.split(' ');
    if (word === 'throw') throw new Error('The saga changed its mind.');
    else if (word === 'sleep') await sleep(Number(name));
    else if (word === 'wait') await task.sleep(Number(name));
    else if (word === 'try') results.push(await steps[name]({ name: rest }).catch(describe));
    else results.push(await steps[word]({ name }));
  }
  return results;
}

function describe(error) {
  if (!(error instanceof StepFailed)) throw error;
  const { kind, code, details, tool, step, message } = error;
  return { kind, code, details, tool, step, message };
}

export const script = defineSaga()(play);

/** Calls tools with any arguments. It reads the fields named in `read` from each result, and returns the rest. */
export const calls = defineSaga()(async (steps, { calls, fail, parallel, read }) => {
  const call = async ([tool, args]) => {
    const result = await steps[tool](args);
    return read ? read.map((field) => result[field]) : result;
  };
  const results = [];
  if (parallel) results.push(...(await Promise.all(calls.map(call))));
  else for (const each of calls) results.push(await call(each));
  if (fail) throw new Error('The saga changed its mind.');
  return results;
});

export const validated = defineSaga()(({ keyed }, { name }) => keyed({ name }), {
  input: z.object({ name: z.string(), cents: z.number().int() }),
});

export const throwsOddly = defineSaga()(async ({ keyed }) => {
  await keyed({ name: 'a' });
  throw Object.create(null);
});

export const changesItsResult = defineSaga()(async ({ keyed }) => {
  const args = { name: 'a' };
  const result = await keyed(args);
  args.name = result.id = 'changed';
  throw new Error('The saga changed its mind.');
});

export const forgetsAwait = defineSaga()(async ({ keyed }, pause) => {
  keyed({ name: 'a' });
  keyed({ name: 'b' });
  if (pause) await sleep(pause);
});

export const forEachAsync = defineSaga()(async ({ keyed }) => {
  ['a', 'b'].forEach(async (name) => {
    await keyed({ name });
    await keyed({ name: `${name}2` });
  });
});

export const catchesEverything = defineSaga()(async ({ keyed }) => {
  await keyed({ name: 'a' }).catch(() => undefined);
  for (;;) await keyed({ name: 'b' }).catch(() => undefined);
});

export const cancelsItsOwnStep = defineSaga()(({ keyed }) =>
  CancellationScope.withTimeout(100, () => keyed({ name: 'a' })),
);

export const writesForEver = defineSaga()(async (steps, { tool, padding = 0 }) => {
  for (let n = 1; ; n++) await steps[tool]({ name: `${n}`, padding: 'x'.repeat(padding) });
});

/** A workflow of the user's own, which runs each list of moves as one task. */
export async function severalSagas(scripts, { parallel, context, contexts } = {}) {
  const run = (moves) =>
    script.run(moves, { name: 'script', context: contexts?.shift() ?? context }).then(
      () => 'committed',
      (error) => (error instanceof TaskFailed ? error.outcome.status : Promise.reject(error)),
    );
  if (parallel) return Promise.all(scripts.map(run));
  const statuses = [];
  for (const moves of scripts) statuses.push(await run(moves));
  return statuses;
}

export async function ignoresItsOutcome(moves) {
  await script.run(moves);
}

export async function retriesWholly(moves) {
  await script.run(moves).catch(() => Promise.reject(ApplicationFailure.retryable('Again.')));
}

export const fansOut = defineSaga()(async ({ small }, { count, padding }) => {
  await Promise.all(Array.from({ length: count }, (_, n) => small({ name: `${n}`, padding: 'x'.repeat(padding) })));
});

export const sideBySide = (scripts) => Promise.all(scripts.map((moves) => script.run(moves)));

export async function leavesItRunning(moves) {
  script.run(moves);
  await sleep(1000);
}

export const nested = defineSaga()(async ({ keyed }) => {
  await keyed({ name: 'a' });
  await script.run(['keyed inner']);
});

export const keepsATimer = defineSaga()(async ({ keyed }) => {
  const timer = sleep('1h');
  await keyed({ name: 'a' });
  await timer;
});

export const leavesARejection = defineSaga()(async () => {
  Promise.reject(new Error('Nobody awaits this.'));
  await sleep('1h');
});

export async function pausesBetween(first, second) {
  await script.run(first);
  await sleep(1500);
  await script.run(second);
}

export async function onePerRun([moves, ...rest]) {
  await script.run(moves);
  if (rest.length > 0) await continueAsNew(rest);
}

const childId = () => `${workflowInfo().workflowId}-child`;

export async function awaitsChild(name, input, context) {
  const run = childTasks()[name];
  return run(input, { id: childId(), context }).catch((error) =>
    error instanceof TaskFailed ? `${error.outcome.status}: ${error.outcome.reason.kind}` : Promise.reject(error),
  );
}

/** Returns at the signal `go`, whatever has become of its child. */
export async function leavesChild(name, input, { context, plainly } = {}) {
  let go = false;
  setHandler(defineSignal('go'), () => void (go = true));
  const child = plainly
    ? executeChild(name, { workflowId: childId(), args: [{ input, context }] })
    : childTasks()[name](input, { id: childId(), context });
  child.catch(() => undefined);
  await condition(() => go);
}

export const childInSaga = defineSaga()(() => childTasks().script(['keyed inner'], { id: childId() }));

/** As an agent's tool, whose input has to be an object. */
export const moves = defineSaga()((steps, input, task) => play(steps, input.moves, task));

export const outlivesItself = defineSaga()(async ({ keyed }, _, task) => {
  void keyed({ name: 'slow' })
    .then(() => keyed({ name: 'late' }))
    .catch(() => undefined);
  await task.sleep(50);
  throw new Error('The saga changed its mind.');
});

export const usesAnActivity = defineSaga()(() => proxyActivities({ startToCloseTimeout: '5s' }).theirOwn());

/** Adds to each record in turn, by a read and a write. */
export const addTo = defineSaga()(async ({ getBalance, setBalance }, { records, amount, fail }) => {
  for (const record of records) await setBalance({ record, balance: (await getBalance({ record })) + amount });
  if (fail) throw new Error('The saga changed its mind.');
});

export const callsAfterItsEnd = defineSaga()(async ({ keyed }) => void sleep(300).then(() => keyed({ name: 'late' })));
