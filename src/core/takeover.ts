import { deliver } from './deliver.js';
import { mayStand } from './display.js';
import type { Inherited, LockState, Reason, Resumed } from './entries.js';
import type { Ledger } from './ledger.js';
import { lockAgain } from './locks.js';
import type { Outcome } from './outcome.js';
import type { Policy } from './policy.js';
import { abort, end } from './run.js';
import { advance, effectOf, settlingOf, type Step } from './step.js';
import type { Task } from './task.js';
import { sizeOf, type Encoded } from './values.js';
import { viewOf } from './view.js';

/** With one more step of the largest size, a page is still well inside a payload. */
const PAGE_BYTES = 512 * 1024;

/**
 * The entries from which another run takes over a ledger whose own run ended at `closedAt`, one for each payload.
 * Whatever was in flight then is in doubt. With `keepOutcome`, a task that has ended only says so again.
 */
export function pagesToInherit(ledger: Ledger, closedAt: number, keepOutcome: boolean): [Resumed, ...Inherited[]] {
  const { began, nextStep, asked, secrets, version, outcome } = ledger;
  const policies = [...ledger.policies].map(([tool, policy]): [string, Policy] => [tool, withoutResending(policy)]);
  const locks = [...ledger.locks.keys()].map((resource): [string, LockState] => [resource, 'asked']);
  let page: Inherited = { type: 'inherited', steps: [] };
  const pages = [page];
  let bytes = 0;
  for (const step of ledger.steps.filter((each) => each.policy && effectOf(each) !== 'read')) {
    if (bytes > PAGE_BYTES) {
      pages.push((page = { type: 'inherited', steps: [] }));
      bytes = 0;
    }
    const inherited = { ...interrupted(step, closedAt), policy: undefined, notes: undefined };
    page.steps.push(inherited);
    bytes += sizeOf(inherited);
  }
  page.last = {
    landed: ledger.landed.map(({ step }) => step),
    version: version + 1,
    outcome: keepOutcome ? outcome : undefined,
  };
  return [
    { type: 'resumed', began, policies, steps: [], landed: [], decided: [], nextStep, asked, secrets, locks },
    ...pages,
  ];
}

/** To send a write again only to learn of it is harmless, since it is then undone. Any other call would stay. */
const withoutResending = (policy: Policy): Policy =>
  policy.effect === 'write'
    ? policy
    : { ...policy, forward: { ...policy.forward, keyRetention: undefined, repeatable: undefined } };

function interrupted(source: Step, closedAt: number): Step {
  const { doubt } = source.delivery;
  const step = { ...source, delivery: { ...source.delivery, doubt: doubt && { ...doubt }, overwrite: undefined } };
  if (step.delivery.awaiting) {
    const problem = { kind: 'error', message: 'Its workflow ended while it was on its way.' } as const;
    const answer = { kind: 'unknown', problem, limitAt: closedAt + settlingOf(step).timeout } as const;
    advance(step, { type: 'answered', step: step.step, answer });
  }
  return step;
}

/** Undoes a task that was taken over from a run that has ended. */
export async function takeBack(task: Task, reason: Reason): Promise<Outcome<Encoded>> {
  task.stop(reason);
  const toUndo = task.ledger.steps.filter(
    (step) => effectOf(step) === 'write' && mayStand(viewOf(step)) && !step.waived,
  );
  await lockAgain(task, toUndo);
  // A step that has landed may still have a stray attempt to wait out.
  const unsettled = task.ledger.steps.filter(({ state }) => state === 'sending' || state === 'applied');
  await Promise.all(unsettled.map((step) => deliver(task, step)));
  return end(task, await abort(task, reason));
}
