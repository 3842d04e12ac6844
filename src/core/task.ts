import { Clock } from './clock.js';
import { assumedAnswer } from './dry-run.js';
import type { Answer, Began, Entry, Reason, Resumed } from './entries.js';
import { apply, openLedger, type Ledger } from './ledger.js';
import { LIMITS } from './limits.js';
import type { Ports, Position } from './ports.js';
import { ENGINE, type Decision, type Question } from './questions.js';
import type { NestedScope, Scope } from './scope.js';
import type { Step } from './step.js';
import { clip } from './text.js';
import { sizeOf } from './values.js';

/** Thrown to unwind the code of a task that has stopped, and at a call that comes after its ledger was closed. */
export class TaskClosed extends Error {
  override readonly name = 'TaskClosed';
}

type Asking = Omit<Question, 'id' | 'step' | 'tool' | 'askedAt'>;

export const CANCELLED: Reason = { kind: 'cancelled', message: 'The task was cancelled.' };

/** A running task: its ledger, joined to the ports through which it acts. */
export class Task {
  readonly ledger: Ledger;
  readonly clock: Clock;
  /** The nested call that is running. */
  nested?: NestedScope;
  /** In a conversation, where the user's next messages wait. */
  inbox?: { readonly hasMail: boolean };
  /** By step: answers that came with a model's reply, until their calls are run. */
  readonly earlyAnswers = new Map<number, Answer>();
  private readonly contextBytes: number;
  private callsInFlight = 0;
  private readonly queues = new Map<string, Promise<unknown>>();

  constructor(
    readonly ports: Ports,
    first: Began | Resumed,
    time: { deadline?: number; elapsed?: number } = {},
  ) {
    this.ledger = openLedger(first);
    this.clock = new Clock(this, time.deadline, time.elapsed);
    this.contextBytes = sizeOf(this.ledger.began.context);
    for (const step of this.ledger.steps) this.reserveFor(step);
  }

  get scope(): Scope {
    return this.nested ?? this.ledger;
  }

  get stopped(): boolean {
    return this.scope.phase === 'stopped';
  }

  /** What has not been sent yet is no longer wanted. */
  get calledOff(): boolean {
    return this.stopped || (this.inbox?.hasMail ?? false);
  }

  get whyCalledOff(): string {
    if (this.ledger.phase === 'stopped') return 'the task stopped';
    return this.nested?.failure ? `${this.nested.within.tool} stopped` : 'the user wrote again';
  }

  get position(): Position {
    const { began, nextStep, policies } = this.ledger;
    return { began, nextStep, known: [...policies.keys()], within: this.nested?.within };
  }

  record(entry: Entry): void {
    apply(this.ledger, entry);
    this.ports.record(entry);
  }

  /** For an entry that a port returned, and so has recorded already. */
  absorb(entry: Entry): void {
    if (entry.type === 'answered') this.ports.budget.countOffloaded(entry.answer.offloaded ?? 0);
    apply(this.ledger, entry);
  }

  /** Closes the ledger and sends the task towards its rollback. The first reason stands. */
  stop(reason: Reason): TaskClosed {
    if (this.ledger.phase === 'open' || this.ledger.phase === 'committing') {
      this.record({ type: 'stopped', reason: { ...reason, message: clip(reason.message) } });
      // The rollback may have to wait a long time for these.
      if (this.ledger.steps.some(({ state }) => state === 'sending')) this.ports.publish();
    }
    return this.closed();
  }

  /** Stops the nested call that is running, or else the task. */
  fail(reason: Reason): TaskClosed {
    if (!this.nested) return this.stop(reason);
    this.nested.failure ??= this.nested.reason ?? { ...reason, message: clip(reason.message) };
    return this.closed();
  }

  closed({ reason }: Scope = this.scope): TaskClosed {
    const { began } = this.ledger;
    const why = reason ? `has stopped (${reason.message})` : 'has finished its work';
    return new TaskClosed(`Task "${began.origin.workflowId}" ${why}, and takes no more calls.`);
  }

  throwIfStopped(): void {
    if (this.stopped) throw this.closed();
  }

  reserveFor(step: Step): void {
    this.ports.budget.reserve(step, this.contextBytes);
  }

  stopIfOutOfRoom(): void {
    if (this.ledger.steps.length > LIMITS.steps) {
      this.stop({
        kind: 'limit',
        code: 'steps',
        message: `The task made more than ${LIMITS.steps} calls. Split the work up.`,
      });
    } else if (this.ports.budget.offloaded > LIMITS.offloadedBytesPerRun) {
      const message = `The task's large results come to more than ${LIMITS.offloadedBytesPerRun} bytes. Split the work up.`;
      this.stop({ kind: 'limit', code: 'results', message });
    } else if (!this.ports.budget.hasRoomForNewWork) {
      const message = "One more step would leave no room in the workflow's history for a rollback. Split the work up.";
      this.stop({ kind: 'limit', code: 'history', message });
    }
  }

  /** Runs a call as one that commit and rollback have to wait for. */
  async track<T>(call: () => Promise<T>): Promise<T> {
    this.callsInFlight++;
    try {
      return await call();
    } finally {
      this.callsInFlight--;
    }
  }

  oneAtATime<T>(queue: 'capture' | 'lock', action: () => Promise<T>): Promise<T> {
    const done = (this.queues.get(queue) ?? Promise.resolve()).then(action);
    this.queues.set(
      queue,
      done.catch(() => undefined),
    );
    return done;
  }

  async drain(): Promise<void> {
    await this.ports.wait(() => this.callsInFlight === 0);
  }

  ask({ step, tool, key }: Step, what: Asking) {
    const id = `${key}.${this.ledger.asked + 1}`;
    const question: Question = { id, step, tool, ...what, askedAt: this.ports.now() };
    this.record({ type: 'asked', question });
    if (this.ledger.began.dryRun)
      this.record({ type: 'decided', decision: assumedAnswer(question), at: question.askedAt });
    return question;
  }

  /** The decision must have passed `objectionTo`. */
  decide(decision: Decision): void {
    this.record({ type: 'decided', decision, at: this.ports.now() });
    this.ports.publish();
  }

  /** Puts a question to an operator, and waits for as long as it takes. It is withdrawn if `moot` comes to hold. */
  async escalate(step: Step, what: Asking, moot = () => false): Promise<Decision> {
    const { id } = this.ask(step, what);
    this.ports.publish();
    const { decided } = this.ledger;
    let answer;
    while (!(answer = decided.get(id))) {
      if (moot()) this.withdraw(id);
      else await this.ports.wait(() => decided.has(id) || moot());
    }
    return answer.decision;
  }

  withdraw(id: string): void {
    this.decide({ id, action: 'withdraw', by: ENGINE, reason: this.whyCalledOff });
  }
}
