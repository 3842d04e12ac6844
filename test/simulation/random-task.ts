import { defineAgent } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { tools } from '../support/target.js';
import { script } from '../support/workflows.js';

const WRITES = ['keyed', 'keyedBriefly', 'forgetful', 'lookedUp', 'lookedUpBothWays', 'upsert', 'blind'];
const OTHERS = ['search', 'search', 'note', 'email', 'emailUnasked', 'emailIfApproved', 'payout'];

const agents = [{}, { confirmWrites: true }, { verify: () => true }].map((options) =>
  defineAgent({ name: 'random', model: scriptedModel([]), tools, ...options }),
);

/** A saga, an agent or a conversation that makes random calls. Each call has a name of its own, after its tool. */
export function randomTask(id, dice) {
  let calls = 0;
  const call = () => {
    const tool = dice.pick(dice.chance(0.7) ? WRITES : OTHERS);
    return { tool, args: { name: `${tool}${++calls}` } };
  };
  const several = (least, most, make) => Array.from({ length: dice.between(least, most) }, make);
  const deadline = dice.chance(0.1) ? dice.between(1, 5000) : undefined;

  if (dice.chance(0.5)) {
    const move = () => {
      if (dice.chance(0.08)) return dice.pick(['throw', 'wait 50', 'wait 5000']);
      const { tool, args } = call();
      return `${dice.chance(0.2) ? 'try ' : ''}${tool} ${args.name}`;
    };
    const input = several(1, 6, () => (dice.chance(0.2) ? several(2, 3, () => several(1, 2, move)) : move()));
    return { id, deadline, saga: script, tools, input };
  }

  // Like a real model, it says something else each time that it is asked, so a reply that was lost does not come back.
  const conversation = dice.chance(0.3);
  const model = scriptedModel(() => {
    if (dice.chance(0.65)) return several(1, 2, call);
    return dice.pick([
      ...['Done.', 'Done.', 'Done.', { tool: 'finish', args: { output: 'Done.' } }],
      { tool: 'abort', args: { reason: 'No.' } },
      { tool: 'undo', args: { steps: 1 } },
      { tool: 'hand_over', args: { reason: 'Too hard.' } },
      conversation ? { tool: 'ask_user', args: { question: 'Sure?' } } : { tool: 'keyed', args: '{"name": ' },
    ]);
  });
  const start = conversation ? { messages: several(1, 3, () => 'Go on.') } : { input: 'Go.' };
  return { id, deadline, agent: dice.pick(agents), model, ...start };
}
