import { defineSaga } from 'backstitch/workflow';

export const saga = defineSaga()(async (steps, { writes, givesUp, email }) => {
  if (email) await steps.email({ name: 'email' });
  for (const { sort, name } of writes) await steps[sort]({ name });
  if (givesUp) throw new Error('The saga gave up.');
});
