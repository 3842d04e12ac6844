import { createInterface } from 'node:readline';
import { isDeepStrictEqual, parseArgs } from 'node:util';
import type { OpenQuestion, TaskHandle, TaskStatus } from 'backstitch/client';
import { chooseModel } from './model.js';
import { printLedger, printLink, printQuestion, printServices } from './print.js';
import { scenes, type Scene } from './scenes.js';
import { setStage, type Stage } from './stage.js';

const REQUEST = 'Book me a flight to Lisbon and a hotel there for 3 nights. Send the receipt to traveller@example.com.';

/** The user's next press of Enter. Absent with --auto. */
type Enter = ((signal?: AbortSignal) => Promise<void>) | undefined;

async function play(stage: Stage, scene: Scene, id: string, enter: Enter): Promise<boolean> {
  stage.services.faults.clear();
  scene.arrange(stage);
  const task = await stage.tasks.start('concierge', { id, input: REQUEST });
  printLink(stage, id);

  let status: TaskStatus<string>;
  while ((status = await task.wait()).questions[0]) {
    const [question] = status.questions as [OpenQuestion];
    if (question.kind === 'approval' && scene.cancels) {
      console.log('  The traveller cancels.');
      await task.cancel();
      await untilAnswered(task, question);
      continue;
    }
    if (question.kind !== 'approval') {
      printLedger(status);
      printServices(stage, id);
      stage.services.faults.clear();
      console.log('  The bank is back now, but the task does not know that.');
    }
    await answer(stage, task, question, enter);
  }
  printLedger(status);
  printServices(stage, id);
  return heldUp(stage, scene, status);
}

async function answer(stage: Stage, task: TaskHandle, question: OpenQuestion, enter: Enter): Promise<void> {
  const action = question.kind === 'approval' ? 'approve' : 'retry';
  const who = { by: 'demo', reason: action === 'approve' ? 'the receipt is right' : 'the bank is back' };
  printQuestion(stage, task.id, question, { id: question.id, action, ...who });
  const send = () =>
    action === 'approve' ? task.approve(question.id, who) : task.resolve(question.id, { action, ...who });
  if (!enter) {
    console.log(`  --auto answers: ${action}.`);
    return send();
  }

  console.log(`  Waiting for you. Enter does the same.`);
  const done = new AbortController();
  await Promise.race([untilAnswered(task, question), enter(done.signal).then(send)]).finally(() => done.abort());
}

async function untilAnswered(task: TaskHandle, { id }: OpenQuestion): Promise<void> {
  for await (const event of task.watch()) if (event.type === 'decision' && event.decision.id === id) return;
}

/** Judges by what the services hold, and not by the ledger. */
function heldUp({ services }: Stage, { expected }: Scene, { id, state }: TaskStatus): boolean {
  const found: Record<string, unknown> = { status: state };
  for (const [service, items] of Object.entries(services.items)) {
    found[service] = items.filter(({ trip }) => trip === id).map((item) => item.state);
  }
  const held = isDeepStrictEqual(found, expected);
  console.log(held ? '  As expected.' : `  Not as the scene expects, which is ${JSON.stringify(expected)}.`);
  return held;
}

function listenForEnter(cleanups: (() => unknown)[]): Enter {
  const lines = createInterface({ input: process.stdin, terminal: false });
  cleanups.push(() => lines.close());
  return (signal) =>
    new Promise((resolve) => {
      const pressed = () => resolve();
      lines.once('line', pressed);
      signal?.addEventListener('abort', () => lines.off('line', pressed));
    });
}

async function main(cleanups: (() => unknown)[]): Promise<void> {
  const { auto = false } = parseArgs({ options: { auto: { type: 'boolean' } } }).values;
  console.log(`Model: ${chooseModel().label}`);
  const stage = await setStage(auto, cleanups);
  const enter = auto ? undefined : listenForEnter(cleanups);
  if (!auto) console.log(`The worker's log is in ${stage.workerLog}.`);
  const interrupted = new Promise<never>((_, reject) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => reject(new Error('Interrupted.')));
  });
  const unlessStopped = <T>(work: Promise<T>) => Promise.race([work, interrupted, stage.workerFailed]);

  const run = Date.now().toString(36);
  let held = 0;
  for (const [index, scene] of scenes.entries()) {
    console.log(`\nScene ${index + 1}. ${scene.title}`);
    if (await unlessStopped(play(stage, scene, `trip-${run}-${index + 1}`, enter))) held++;
  }
  console.log(`\n${held} of ${scenes.length} scenes ended as expected.`);
  if (auto && held < scenes.length) process.exitCode = 1;
  if (enter && process.stdin.isTTY) {
    console.log(`The Web UI stays up at ${stage.temporal.uiUrl} until you press Enter.`);
    await unlessStopped(enter()).catch(() => undefined);
  }
}

const cleanups: (() => unknown)[] = [];
try {
  await main(cleanups);
} catch (error) {
  console.error(`\n${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
for (const cleanup of cleanups.toReversed()) await cleanup();
// A scene that was interrupted is still waiting on Temporal.
process.exit();
