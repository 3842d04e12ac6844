import { createClient } from 'backstitch/client';
import { answerTruly } from '../../support/operator.js';
import { namesIn } from '../plan.js';

export const backstitch = {
  name: 'Backstitch',
  workerScript: new URL('./worker.ts', import.meta.url),

  async connect(address, targets) {
    const tasks = await createClient({ address });
    const escalations = new Map();
    return {
      start: ({ id, agent, work }) =>
        agent ? tasks.start('agent', { id, input: JSON.stringify(work) }) : tasks.start('saga', { id, input: work }),
      cancel: ({ id }) => tasks.get(id).cancel(),

      async finish({ id, work }) {
        const handle = tasks.get(id);
        const asked = escalations.get(id) ?? escalations.set(id, new Set()).get(id);
        for (;;) {
          const { outcome, questions, steps, error } = await handle.wait();
          if (outcome) {
            const listed = outcome.leftovers.map(({ step }) => steps[step - 1].input.name);
            const claimed = outcome.status === 'committed' ? namesIn(work) : listed;
            return { status: outcome.status, claimed, unsure: [], escalations: asked.size };
          }
          if (questions.length === 0) throw new Error(error);
          for (const question of questions) {
            if (question.kind !== 'approval') asked.add(question.id);
            await answerTruly(handle, question, targets.effectsOf(id));
          }
        }
      },
      close: () => tasks.close(),
    };
  },
};
