import { drop } from '../call.js';
import type { ModelCall } from '../ports.js';
import { undo } from '../rollback.js';
import { ownName, stands, stepsWithin } from '../scope.js';
import { effectOf } from '../step.js';
import { stepLabel } from '../text.js';
import type { Shown } from '../transcript.js';
import { forgetEntitiesFrom } from './entities.js';
import { addOnce } from './memory.js';
import { undoWithin } from './nesting.js';
import { error, success, type Results } from './results.js';
import type { WorkingAgent } from './working-agent.js';
import type { Ending } from './turns.js';

/** Runs one of the tools that the engine itself gives the model. */
export async function runBuiltIn(
  agent: WorkingAgent,
  call: Exclude<ModelCall, { step: number }>,
  results: Results,
): Promise<{ shown: Shown; ending?: Ending }> {
  const { task, memory } = agent;
  if ('problem' in call) return { shown: error(call.problem.message) };
  const { builtIn } = call;
  switch (builtIn.name) {
    case 'finish':
      return { shown: success('The commit begins.'), ending: { output: builtIn.output } };
    case 'ask_user':
      return { shown: success('The question is being put to the user.'), ending: { question: builtIn.question } };
    case 'abort':
      task.fail({ kind: 'aborted', message: `The model aborted the task: ${builtIn.reason}` });
      return { shown: success('The task is being rolled back.') };
    case 'hand_over':
      task.stop({ kind: 'handover', message: `The model handed over to a person: ${builtIn.reason}` });
      return { shown: success('The task is being handed over.') };
    case 'undo':
      return { shown: await undoLatest(agent, builtIn.steps) };
    case 'read_result':
      return { shown: results.page(builtIn.ref, builtIn.offset) };
    case 'open_tools':
      addOnce(memory.groups, builtIn.group);
      return { shown: success(`The tools of ${builtIn.group} can be called from your next turn on.`) };
    case 'confirm_repeat': {
      const refused = memory.request.repeats.findLast(({ tool }) => tool === ownName(builtIn.tool));
      if (!refused) return { shown: error('No call of that tool has been refused as a repeat.') };
      refused.confirmed = true;
      return { shown: success('Make that call again, and it will run once more.') };
    }
  }
}

async function undoLatest({ task, memory }: WorkingAgent, count: number): Promise<Shown> {
  const { ledger } = task;
  const open = ledger.steps.filter(
    (step) => step.within === task.nested?.within.step && effectOf(step) !== 'keep' && stands(ledger, step),
  );
  if (count > open.length) return error(`Nothing was undone: this request has only ${open.length} steps to undo.`);
  const latest = open.slice(-count).reverse();
  const final = latest
    .flatMap((step) => (step.state === 'done' ? stepsWithin(ledger, step) : [step]))
    .find((step) => step.state === 'applied' && effectOf(step) === 'irreversible');
  if (final) return error(`Nothing was undone: ${stepLabel(final)} cannot be.`);

  // The last look, as before any write in a conversation.
  if (task.inbox) await task.ports.flush();
  memory.request.repeats = [];
  for (const [index, step] of latest.entries()) {
    if (task.interrupted) return error(`Only the latest ${index} were undone, since ${task.whyInterrupted}.`);
    let gone = true;
    if (step.state === 'held') drop(task, step, 'the model withdrew it');
    else if (step.state === 'done') gone = await undoWithin(task, step);
    else await undo(task, step);
    forgetEntitiesFrom(memory, step.step);
    if (!gone || step.state === 'left') {
      task.stop({ kind: 'step_failed', step: step.step, message: `${stepLabel(step)} could not be undone.` });
      return error('The task stopped.');
    }
  }
  return success(`Undone, or no longer queued: ${latest.map(stepLabel).join('; ')}.`);
}
