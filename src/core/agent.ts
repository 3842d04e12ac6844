import { drop, runStep } from './call.js';
import { commit } from './commit.js';
import { stepOf } from './ledger.js';
import { retryDelay, type Retry } from './policy.js';
import type { AgentPorts, ModelCall, Reply } from './ports.js';
import { effectOf } from './step.js';
import type { Task } from './task.js';
import { stepLabel } from './text.js';
import type { CallResult, Message, StepResult } from './transcript.js';
import type { Encoded } from './values.js';
import { viewOf } from './view.js';

/** What the loop needs of an agent's definition, fixed when the task begins. */
export interface AgentPlan {
  maxTurns: number;
  modelRetry: Retry;
  verify: boolean;
  /** Whether only `finish` can give the output. */
  typedOutput: boolean;
}

const CHOOSE = 'Go on with the work, call finish to commit the task as it stands, or call abort to undo it.';

/** The agent loop. It commits and returns the output, or throws once the task has stopped. */
export async function runAgent(task: Task, ports: AgentPorts, plan: AgentPlan, input: Encoded): Promise<Encoded> {
  const transcript: Message[] = [{ role: 'user', input }];
  /** Tools other than reads whose latest call did not go through. */
  const unanswered = new Set<string>();
  let remindedAt: number | undefined;

  for (let turn = 1; turn <= plan.maxTurns; turn++) {
    const reply = await askModel(task, ports, plan.modelRetry, transcript);
    transcript.push({ role: 'assistant', content: reply.content });

    let ending: { output: Encoded } | undefined;
    if (reply.calls.length > 0) {
      const { results, finish } = await runCalls(task, reply.calls, unanswered);
      transcript.push({ role: 'tool', results });
      ending = finish;
    } else {
      const obstacle = obstacleToText(reply, plan, unanswered);
      if (obstacle && remindedAt === turn - 1) {
        throw task.stop({ kind: 'model', message: `The model would neither finish nor abort. ${obstacle}` });
      } else if (obstacle) {
        remindedAt = turn;
        transcript.push({ role: 'notice', text: `${obstacle} ${CHOOSE}` });
      } else ending = { output: reply.finalText };
    }
    if (!ending) continue;

    const { output } = ending;
    const denied = await commit(task, () => (plan.verify ? verify(task, ports, output) : undefined));
    if (denied.length === 0) return output;
    for (const step of denied) unanswered.add(step.tool);
    const denials = denied.map((step) => `The queued call ${stepLabel(step)} will not be sent: it was ${step.why}.`);
    const text = `${denials.join(' ')} The task has not committed, and other queued calls are still queued. ${CHOOSE}`;
    transcript.push({ role: 'notice', text });
  }
  throw task.stop({ kind: 'limit', message: `The model did not finish in ${plan.maxTurns} turns.` });
}

async function askModel(task: Task, ports: AgentPorts, retry: Retry, transcript: Message[]): Promise<Reply> {
  const stopped = () => task.stopped;
  for (let tries = 1; ; tries++) {
    task.stopIfOutOfRoom();
    task.throwIfStopped();
    const thought = await ports.think({ ...task.position, transcript }, stopped);
    if ('reply' in thought) for (const entry of thought.entries) task.absorb(entry);
    task.throwIfStopped();
    if ('reply' in thought) return thought.reply;

    const delay = thought.retryable ? retryDelay(retry, tries, task.ports.random(), thought.retryAfter) : undefined;
    if (delay === undefined) throw task.stop({ kind: 'model', message: thought.failure });
    await task.ports.wait(stopped, delay);
  }
}

/** Runs one turn's calls in order. What follows a failed write was planned on its success, so it is skipped. */
async function runCalls(task: Task, calls: ModelCall[], unanswered: Set<string>) {
  const results: CallResult[] = [];
  let finish: { output: Encoded } | undefined;
  let skip: string | undefined;

  for (const call of calls) {
    let result: StepResult;
    if ('abort' in call) throw task.stop({ kind: 'aborted', message: call.abort });
    if ('step' in call) {
      const step = stepOf(task.ledger, call.step);
      if (skip) drop(task, step, skip);
      result = await runStep(task, step);
      task.throwIfStopped();
      const wentThrough = result.status === 'done' || result.status === 'queued';
      if (wentThrough) unanswered.delete(step.tool);
      else if (effectOf(step) !== 'read') {
        unanswered.add(step.tool);
        skip ??= `skipped, since ${stepLabel(step)} did not go through`;
      }
    } else if ('problem' in call) result = { status: 'failed', problem: call.problem };
    else {
      finish = call.finish;
      result = { status: 'done', output: 'Committing the task.' };
    }
    results.push({ id: call.id, name: call.name, result });
  }

  // The model asked to finish before it could know how the other calls of the turn would go.
  if (finish && results.some(({ result }) => result.status === 'failed' || result.status === 'unsent')) {
    const unsent: StepResult = { status: 'unsent', why: 'skipped, since another call of this turn did not go through' };
    return { results: results.map((each) => (each.name === 'finish' ? { ...each, result: unsent } : each)) };
  }
  return { results, finish };
}

/** Why a reply without calls cannot commit the task. */
function obstacleToText(reply: Reply, plan: AgentPlan, unanswered: Set<string>): string | undefined {
  if (unanswered.size > 0) return `These calls did not go through: ${[...unanswered].join(', ')}.`;
  if (reply.finalText === undefined) return 'The reply was empty or cut off.';
  return plan.typedOutput ? 'The output has to be given to finish.' : undefined;
}

async function verify(task: Task, ports: AgentPorts, output: Encoded): Promise<void> {
  const { began, steps } = task.ledger;
  const { objection } = await ports.verify({ began, steps: steps.map(viewOf), output });
  if (objection !== undefined) task.stop({ kind: 'verify', message: objection });
}
