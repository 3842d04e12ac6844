// The stored histories replay against this file, so it may be added to and not changed.
import { defineSaga } from 'backstitch/workflow';

export const order = defineSaga()(async (steps, { email, fails }, task) => {
  await steps.search({ name: 'x' });
  await Promise.all([steps.keyed({ name: 'a' }), steps.lookedUp({ name: 'b' })]);
  await task.sleep(10);
  await steps[email]({ name: 'm' });
  if (fails) throw new Error('The saga changed its mind.');
  return new Date(0);
});
