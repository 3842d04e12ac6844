import { createClient } from 'backstitch/client';
import { namesIn } from '../plan.js';

/** The operator looks at the target, and says what is there. */
function answer(handle, { id, kind, input }, effects) {
  const operator = { by: 'the chaos operator', reason: 'looked at the target' };
  if (kind === 'approval') return handle.approve(id, operator);
  const landed = effects.includes(`${kind === 'compensation_failed' ? '-' : '+'}${input.name}`);
  if (kind === 'compensation_failed') return handle.resolve(id, { action: landed ? 'done' : 'retry', ...operator });
  const finding = landed ? { action: 'applied', output: { id: input.name } } : { action: 'not_applied' };
  return handle.resolve(id, { ...finding, ...operator });
}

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
            await answer(handle, question, targets.effectsOf(id));
          }
        }
      },
      close: () => tasks.close(),
    };
  },
};
