import { begin } from '../activities/begin.js';
import { onOutcome } from '../activities/outcome-hook.js';
import { prepareForSaga } from '../activities/prepare.js';
import { verify } from '../activities/verify.js';
import { startAttempt } from './attempts.js';
import type { Activity } from './execution.js';
import { Turns } from './turns.js';
import type { World } from './world.js';

/** Runs the worker's real side of each activity, in virtual time. */
export function simulatedWorker(world: World): (activity: Activity, reply: (result: unknown) => unknown) => void {
  const { host, id, name, saga, input, context, messages } = world.scenario;
  const turns = new Turns(world);

  return (activity, reply) => {
    const soon = (action: () => unknown) => world.timeline.after(1, async () => reply(await action()));
    switch (activity.name) {
      case 'read':
      case 'write': {
        const { step } = activity.request;
        return startAttempt(world, activity.request, (answer) => reply({ type: 'answered', step, answer }));
      }
      case 'think':
        return turns.start(activity.request, reply);
      case 'begin': {
        const request = { name, agent: !saga, conversation: messages !== undefined, input, context };
        const origin = { namespace: 'simulated', workflowId: id, runId: id, ...activity.request };
        return soon(() => begin(host, request, origin));
      }
      case 'prepare':
        return soon(() => prepareForSaga(host, activity.request));
      case 'verify':
        return soon(() => verify(host.registry, activity.request));
      case 'report':
        return soon(() =>
          onOutcome(host, activity.request).catch(() => world.note('onOutcome threw').then(() => null)),
        );
      case 'record':
        return soon(() => null);
    }
  };
}
