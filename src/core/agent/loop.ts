import { commit } from '../commit.js';
import { isQuickRead, retryDelay } from '../policy.js';
import type { Reply } from '../ports.js';
import { stepsWithin } from '../scope.js';
import { stepLabel } from '../text.js';
import type { Encoded } from '../values.js';
import { viewOf } from '../view.js';
import { checkCaps, checkProgress } from './breakers.js';
import { describeEntities } from './entities.js';
import { undoSagaOf } from './undo.js';
import { hear, lineOf, tellModel, type WorkingAgent } from './working-agent.js';
import { trim } from './trim.js';
import { Turns, type Ending } from './turns.js';
import { noteWrite, unansweredTools } from './unanswered.js';

const CHOOSE = 'Go on with the work, call finish to commit the task as it stands, or call abort to undo it.';

/** The agent loop. It commits and returns the output, or throws once the task has stopped. */
export async function runAgent(agent: WorkingAgent): Promise<Encoded> {
  const { task, ports, memory } = agent;
  const turns = new Turns(agent);
  for (;;) {
    // The task cannot go on in a new run from inside a nested call.
    if (!agent.parent) await ports.checkpoint();
    task.throwIfStopped();
    hear(agent);
    checkCaps(agent);
    trim(agent);

    const reply = await askModel(agent);
    if (!reply) continue;
    const { results, ending = endingOfText(agent, reply), steps } = await turns.run(reply.calls);
    memory.transcript.push({ role: 'assistant', content: reply.content, results });
    task.throwIfStopped();
    checkProgress(agent, reply.calls, steps);

    if (!ending) continue;
    if ('reminder' in ending) tellModel(agent, ending.reminder);
    else if ('question' in ending) await askUser(agent, ending.question);
    else if (await tryToCommit(agent, ending.output)) return ending.output;
    else turns.forgetReads();
  }
}

/** Undefined if a message came first. */
async function askModel(agent: WorkingAgent): Promise<Reply | undefined> {
  const { task, ports, plan, memory, desk } = agent;
  const calledOff = () => task.calledOff;
  const { transcript, digest, groups, request } = memory;
  const repairing = request.invalid.map(([tool]) => tool);
  const prompt = {
    transcript,
    digest,
    groups,
    repairing,
    quickReads: [...task.ledger.policies]
      .filter(([, policy]) => isQuickRead(policy))
      .map(([tool, { forward }]): [string, number] => [tool, forward.timeout]),
    facts: describeEntities(memory),
    conversation: desk.conversation,
  };
  for (let tries = 1; ; tries++) {
    task.stopIfOutOfRoom();
    task.throwIfStopped();
    if (desk.hasMail) return undefined;

    const thought = await ports.think({ ...task.position, ...prompt, turn: request.used.turns + 1 }, calledOff);
    if ('reply' in thought) {
      for (const entry of thought.entries) {
        task.absorb(entry);
        if (entry.type === 'answered') task.earlyAnswers.set(entry.step, entry.answer);
      }
      for (const { used } of lineOf(agent).map((each) => each.memory.request)) {
        used.turns++;
        used.calls += thought.reply.calls.length;
        used.tokens += thought.reply.tokens ?? 0;
      }
      return thought.reply;
    }
    if (calledOff()) continue;
    const delay = thought.retryable
      ? retryDelay(plan.modelRetry, tries, task.ports.random(), thought.retryAfter)
      : undefined;
    if (delay === undefined)
      throw task.fail({
        kind: 'model',
        message: thought.failure,
        code: thought.retryable ? undefined : 'provider_refused',
      });
    await task.ports.wait(calledOff, delay);
  }
}

/** A reply without calls ends the task, unless that could pass half-finished work off as done. */
function endingOfText(agent: WorkingAgent, { calls, finalText }: Reply): Ending | undefined {
  if (calls.length > 0) return undefined;
  const { request } = agent.memory;
  let obstacle: string;
  if (request.unanswered.length > 0)
    obstacle = `These calls did not go through: ${unansweredTools(agent.memory).join(', ')}.`;
  else if (finalText === undefined) obstacle = 'The reply was empty or cut off.';
  else if (agent.plan.typedOutput) obstacle = 'The output has to be given to finish.';
  else return { output: finalText };

  if (request.remindedAt === request.used.turns - 1) {
    agent.task.fail({ kind: 'model', message: `The model would neither finish nor abort. ${obstacle}` });
  }
  request.remindedAt = request.used.turns;
  return { reminder: `${obstacle} Your reply was not shown to the user. ${CHOOSE}` };
}

async function askUser(agent: WorkingAgent, question: string): Promise<void> {
  const { task, desk, plan } = agent;
  // A message that was sent before the question must not pass for its answer.
  await task.ports.flush();
  if (task.calledOff) return tellModel(agent, `Your question was not shown, since ${task.whyCalledOff}.`);
  task.record({ type: 'listening', on: true });
  desk.say('question', question);
  task.ports.publish();
  await task.ports.wait(() => task.calledOff, plan.idleTimeout);
  if (!task.calledOff) task.stop({ kind: 'idle', message: 'The user did not answer in time.' });
  task.record({ type: 'listening', on: false });
}

async function tryToCommit(agent: WorkingAgent, output: Encoded): Promise<boolean> {
  const { task, ports, plan, memory } = agent;
  const reopened = await commit(task, async () => {
    if (!plan.verify) return;
    const { began, within } = task.position;
    const steps = stepsWithin(task.ledger, within).map(viewOf);
    const { objection } = await ports.verify({ began, within, steps, output });
    if (objection !== undefined) task.fail({ kind: 'verify', message: objection });
  });
  if (!reopened) return true;

  const causes = [];
  for (const step of reopened.denied) {
    noteWrite(memory, step, false);
    causes.push(`The queued call ${stepLabel(step)} will not be sent: it was ${step.why}.`);
    const undone = await undoSagaOf(agent, step);
    if (undone.length > 0)
      causes.push(`Its saga cannot stand without it, so these were undone: ${undone.map(stepLabel).join('; ')}.`);
  }
  const state = 'The task has not committed, your reply was not shown, and any other queued calls are still queued.';
  tellModel(agent, `${causes.join(' ') || 'The user wrote again.'} ${state} ${CHOOSE}`);
  return false;
}
