import { CancellationScope, proxyActivities } from '@temporalio/workflow';

/**
 * A saga as Temporal's guides would have it: each compensation is registered before its write, and neither can be cut
 * short by a cancel. What cannot safely be sent twice is sent once, and whatever is then in doubt goes to a person.
 */
export async function saga({ writes, givesUp, email }, timeout) {
  const options = (maximumAttempts) => ({ startToCloseTimeout: timeout + 2000, retry: { maximumAttempts } });
  const activitiesFor = (sort, attempts) => proxyActivities(options(sort === 'blind' ? 1 : attempts));
  const shielded = (action) => CancellationScope.nonCancellable(action);
  const wasRejected = (error) => error.cause?.type === 'Rejected';
  const stopIfCancelled = () =>
    CancellationScope.current().consideredCancelled && Promise.reject(new Error('Cancelled.'));
  const toUndo = [];
  const unsure = [];

  try {
    for (const write of writes) {
      await stopIfCancelled();
      const step = { ...write };
      toUndo.unshift(step);
      step.id = await shielded(() => activitiesFor(step.sort, 5).write(step));
    }
    await stopIfCancelled();
    if (givesUp) throw new Error('The saga gave up.');
    if (email) {
      toUndo.unshift({ name: 'email' });
      await shielded(() => activitiesFor('blind').write({ sort: 'blind', name: 'email' })).catch((error) =>
        wasRejected(error) ? Promise.reject(error) : unsure.push('email'),
      );
    }
    return { status: 'committed', unsure };
  } catch (error) {
    if (wasRejected(error)) toUndo.shift();
    for (const step of toUndo) {
      if (step.sort === 'blind' && !step.id) unsure.push(step.name);
      else await shielded(() => activitiesFor(step.sort, 8).undo(step)).catch(() => unsure.push(step.name));
    }
    return { status: 'rolled_back', unsure };
  }
}
