import type { Reason } from './entries.js';
import { indexOf, stepOf, type Ledger } from './ledger.js';
import type { Within } from './ports.js';
import type { Step } from './step.js';

/** What succeeds or is undone as one: a task, whose scope is its ledger, or one call of a nested agent or saga. */
export type Scope = Readonly<Pick<Ledger, 'phase' | 'reason'>>;

export const isOver = ({ phase }: Scope): boolean => phase === 'stopped' || phase === 'ended';

const USER_WROTE: Reason = { kind: 'cancelled', message: 'The user wrote again before it had finished.' };

/** Nothing else in a task runs while a nested call does, so the innermost scope is the one that all steps belong to. */
export class NestedScope implements Scope {
  progress: 'open' | 'committing' | 'ended' = 'open';
  failure?: Reason;

  constructor(
    readonly outer: Scope,
    readonly within: Within,
    readonly isSaga: boolean,
    private readonly hasMail: () => boolean,
  ) {}

  get reason(): Reason | undefined {
    return this.failure ?? this.outer.reason ?? (this.hasMail() ? USER_WROTE : undefined);
  }

  get phase(): Scope['phase'] {
    return this.progress !== 'ended' && this.reason ? 'stopped' : this.progress;
  }
}

/** In the ledger, a tool goes by its own name after those of the tools that it is nested in. */
export const qualified = (within: Within | undefined, tool: string): string =>
  within ? `${within.tool}.${tool}` : tool;

export const ownName = (tool: string): string => tool.slice(tool.lastIndexOf('.') + 1);

/** The steps that a nested call made, at any depth. With none given, all steps. */
export function stepsWithin(ledger: Ledger, call: { step: number } | undefined): Step[] {
  if (!call) return ledger.steps;
  const callers = new Set<number | undefined>([call.step]);
  const found: Step[] = [];
  // They lie side by side, after the other calls of its turn.
  for (let index = indexOf(ledger, call.step), step; (step = ledger.steps[index]); index++) {
    if (callers.has(step.within)) {
      callers.add(step.step);
      found.push(step);
    } else if (found.length > 0) break;
  }
  return found;
}

/** The nested calls that a step is in, innermost first. */
export function callersOf(ledger: Ledger, { within }: Step): Step[] {
  const caller = within === undefined ? undefined : stepOf(ledger, within);
  return caller ? [caller, ...callersOf(ledger, caller)] : [];
}

/** It is in place or queued. A nested call is for as long as any of its steps is. */
export function stands(ledger: Ledger, step: Step): boolean {
  const isOwn = ({ state }: Step) => state === 'applied' || state === 'held';
  return isOwn(step) || (step.state === 'done' && stepsWithin(ledger, step).some(isOwn));
}
