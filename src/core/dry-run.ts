import type { Policy } from './policy.js';
import { ENGINE, type Action, type Decision, type Question } from './questions.js';

/** What a model gets from a write that has no `preview`. */
export const NOT_SENT = 'This is a dry run, so there is no result. Go on as if the call had succeeded.';

/** Nobody is asked. What needs a yes gets one, so that the plan goes on, and any trouble ends it. */
const ASSUMED: Action[] = ['approve', 'confirm', 'rollback', 'not_applied', 'done'];

export function assumedAnswer({ id, actions }: Question): Decision {
  const action = ASSUMED.find((each) => actions.includes(each)) ?? 'withdraw';
  return { id, action, by: ENGINE, reason: 'a dry run' };
}

/** A preview can be made again at any time, so nothing is ever in doubt. */
export function forDryRun(policy: Policy): Policy {
  const { forward, compensation } = policy;
  const harmless = {
    keyRetention: Number.MAX_SAFE_INTEGER,
    repeatable: undefined,
    reconcile: undefined,
    settlingTime: 0,
  };
  return {
    ...policy,
    forward: { ...forward, ...harmless },
    compensation: compensation && { ...compensation, ...harmless },
  };
}
