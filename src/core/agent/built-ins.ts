import type { ModelCall } from '../ports.js';
import { ownName } from '../scope.js';
import type { Shown } from '../transcript.js';
import { addOnce } from './memory.js';
import { error, success, type Results } from './results.js';
import type { Ending } from './turns.js';
import { undoLatest } from './undo.js';
import type { WorkingAgent } from './working-agent.js';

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
