import { drop } from '../call.js';
import type { Reason } from '../entries.js';
import type { Policy } from '../policy.js';
import { asText } from '../readable.js';
import { reasonOf } from '../run.js';
import { callSaga, checkInput } from '../saga-definition.js';
import { runSagaCode, type SagaCall } from '../saga.js';
import { NestedScope, stepsWithin } from '../scope.js';
import type { Step } from '../step.js';
import type { Task } from '../task.js';
import { clip, stepLabel } from '../text.js';
import { decode, type Encoded } from '../values.js';
import { spentCapOf } from './breakers.js';
import { Desk } from './desk.js';
import { runAgent } from './loop.js';
import { newMemory } from './memory.js';
import { undoWithin } from './undo.js';
import { lineOf, type WorkingAgent } from './working-agent.js';

/** Runs a call of a nested agent or saga. It either returns, or is undone and fails. */
export async function runNested(parent: WorkingAgent, step: Step): Promise<void> {
  const { task } = parent;
  const nested = step.policy?.nested as NonNullable<Policy['nested']>;
  const outer = task.nested;
  const within = { step: step.step, tool: step.tool };
  const scope = new NestedScope(task.scope, within, 'saga' in nested, () => task.inbox?.hasMail ?? false);
  task.nested = scope;
  try {
    const output = await ('saga' in nested
      ? runSaga(parent, step, nested.saga)
      : runAgent(agentFor(parent, step, nested)));
    task.record({ type: 'answered', step: step.step, answer: { kind: 'returned', output } });
  } catch (error) {
    task.fail(reasonOf(error));
    await task.drain();
  }
  scope.progress = 'ended';
  task.nested = outer;
  if (scope.failure) await undoNested(task, step, scope.failure);
}

function agentFor(
  parent: WorkingAgent,
  { input }: Step,
  nested: Extract<Policy['nested'], { plan: unknown }>,
): WorkingAgent {
  const { task, ports } = parent;
  const text = nested.takesText ? (decode(input) as { request: string }).request : asText(input);
  return {
    task,
    parent,
    plan: nested.plan,
    ports,
    memory: newMemory([{ role: 'user', text, open: true }]),
    desk: new Desk(task.ports, false),
  };
}

async function runSaga(parent: WorkingAgent, step: Step, name: string): Promise<Encoded> {
  const { task, ports } = parent;
  const { scope } = task;
  const saga = ports.sagaFor(step.tool, name);
  if (!saga) throw new Error(`The worker's workflow file exports no saga named "${name}".`);
  const checked = await checkInput(saga, name, step.input);
  if ('refusal' in checked) throw new Error(checked.refusal);

  const counted =
    (call: SagaCall): SagaCall =>
    (tool, args) => {
      const spent = scope.phase === 'open' && spentCapOf(lineOf(parent), ['calls']);
      if (spent) task.fail(spent);
      if (scope.phase === 'open') for (const { memory } of lineOf(parent)) memory.request.used.calls++;
      return call(tool, args);
    };
  try {
    return await runSagaCode(task, (call) => callSaga(saga, task, counted(call), checked.input));
  } catch (error) {
    saga.abandon?.();
    throw error;
  }
}

/** The caller is told that the call had no effect, so where that cannot be made true, the whole task stops. */
async function undoNested(task: Task, step: Step, { message, code }: Reason): Promise<void> {
  if (task.ledger.phase !== 'stopped' && !(await undoWithin(task, step))) {
    task.stop({
      kind: 'step_failed',
      step: step.step,
      code,
      message: `${stepLabel(step)} failed, and could not be undone: ${message}`,
    });
  }
  if (task.ledger.phase === 'stopped') return drop(task, step, 'the task stopped');
  const kept = stepsWithin(task.ledger, step).filter(({ state }) => state === 'applied');
  const rest = kept.length > 0 ? ` These are meant to stay, and do: ${kept.map(stepLabel).join('; ')}.` : '';
  task.record({
    type: 'failed',
    step: step.step,
    problem: { kind: 'rejected', code, message: clip(`${message}${rest}`) },
  });
}
