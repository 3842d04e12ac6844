import {
  CancellationScope,
  condition,
  rootCause,
  scheduleActivity,
  scheduleLocalActivity,
  TimeoutFailure,
  workflowInfo,
  type ActivityOptions,
  type LocalActivityOptions,
} from '@temporalio/workflow';
import type { Answered, Entry } from '../core/entries.js';
import { refOf } from '../core/keys.js';
import { LONGEST_QUICK_READ } from '../core/policy.js';
import type {
  AgentPorts,
  AttemptRequest,
  Claim,
  LockAnswer,
  LockRequest,
  Ports,
  PrepareRequest,
  ThinkRequest,
  ThoughtAndRead,
  VerifyRequest,
} from '../core/ports.js';
import { clip, inWords } from '../core/text.js';
import type { Message } from '../core/transcript.js';
import { sizeOf } from '../core/values.js';
import { FORMAT, type Activities, type Envelope, type RequestOf, type ResultOf } from '../protocol/envelope.js';
import { ACTIVITY, HOOK_TIMEOUT, MODEL_TIMEOUT } from '../protocol/names.js';
import {
  attemptOptions,
  localOptions,
  READ_HISTORY_OPTIONS,
  RECORD_OPTIONS,
  summaryOf,
  UNREPORTED_USAGE,
} from './activity-options.js';
import type { RunState } from './run-state.js';

/** Entries that wait for the next regular activity are sent on their own past this size, far below a payload's limit. */
const MAX_UNRECORDED_BYTES = 512 * 1024;

const causeOf = (error: unknown) => clip(rootCause(error) ?? String(error));

/** The engine's ports for one task, on Temporal. Entries reach history inside the inputs and results of activities. */
export class TemporalPorts implements Ports, Pick<AgentPorts, 'think' | 'verify'> {
  readonly budget;
  onRecord?: (entry: Entry) => void;
  private unrecorded: Entry[] = [];
  private unrecordedBytes = 0;
  private interrupter?: Interrupter;
  /** The transcript that the worker has kept from the last turn. */
  private shelved?: { ticket: string; messages: Message[] };

  constructor(
    private readonly run: RunState,
    private readonly ordinal: number,
    /** The workflow's own code is always of the first, even where it starts a task after an unsafe reset. */
    private readonly epoch = 0,
  ) {
    this.budget = run.budget;
  }

  /** A reset has made this task's ledger untrue, and it will never act again. */
  get abandoned(): boolean {
    return this.epoch !== this.run.resetGuard.epoch;
  }

  now(): number {
    return Date.now();
  }

  random(): number {
    return Math.random();
  }

  wait(until: () => boolean, milliseconds?: number): Promise<boolean> {
    if (until()) return Promise.resolve(true);
    return this.shielded(() =>
      milliseconds === undefined ? condition(until).then(() => true) : condition(until, Math.max(1, milliseconds)),
    );
  }

  record(entry: Entry): void {
    // Before the push: a `sent` entry has to travel with its own attempt.
    if (this.unrecordedBytes > MAX_UNRECORDED_BYTES) this.publish();
    this.unrecorded.push(entry);
    this.unrecordedBytes += sizeOf(entry);
    if (!this.abandoned) this.onRecord?.(entry);
  }

  publish(): void {
    if (!this.abandoned) this.run.whilePublishing(this.flush());
  }

  async flush(): Promise<void> {
    const asked = this.unrecorded.find((entry) => entry.type === 'asked')?.question;
    const summary = asked && `waiting for a person: ${inWords(asked.kind)}, step ${asked.step}`;
    await this.regular('record', {}, { ...RECORD_OPTIONS, summary });
  }

  /** Hands over the entries that are not yet recorded, to whoever is about to record them. */
  takeEnvelope(): Envelope {
    const entries = this.unrecorded;
    this.unrecorded = [];
    this.unrecordedBytes = 0;
    return { ...this.header(), entries };
  }

  begin(request: RequestOf<'begin'>) {
    return this.local('begin', request, localOptions(HOOK_TIMEOUT));
  }

  load(request: RequestOf<'load'>) {
    return this.regular('load', request, READ_HISTORY_OPTIONS);
  }

  async prepare(request: PrepareRequest) {
    const summary = `check step ${request.nextStep}`;
    return (await this.local('prepare', request, localOptions(HOOK_TIMEOUT, summary))).entries[0];
  }

  async read(request: AttemptRequest): Promise<Answered> {
    if (request.route) return this.attempt('read', request);
    try {
      return (await this.local('read', request, localOptions(request.timeout, summaryOf(request)))).entries[0];
    } catch (error) {
      // Not recorded: the marker of the next attempt would come before it in history.
      return unanswered(request, error);
    }
  }

  write(request: AttemptRequest): Promise<Answered> {
    if (request.dryRun) return this.attempt('preview', request);
    return this.attempt('write', { ...request, runId: workflowInfo().runId });
  }

  async lock(request: LockRequest, abandoned: () => boolean, milliseconds: number): Promise<LockAnswer | undefined> {
    const { lockAnswers } = this.run;
    const asVictim = `${refOf(request.began.origin)} ${request.resource}`;
    lockAnswers.delete(asVictim);
    const { ticket } = await this.regular('lock', request, { ...READ_HISTORY_OPTIONS, summary: 'ask for a lock' });
    const answer = () => lockAnswers.get(ticket) ?? lockAnswers.get(asVictim);
    await this.wait(() => answer() !== undefined || abandoned(), milliseconds);
    return answer();
  }

  async unlock(claim: Claim, resources: string[]): Promise<void> {
    await this.regular('unlock', { claim, resources }, { ...READ_HISTORY_OPTIONS, summary: 'release locks' });
  }

  async think(request: ThinkRequest, calledOff: () => boolean): Promise<ThoughtAndRead> {
    if (!this.interrupter || this.interrupter.scope.consideredCancelled) this.interrupter = new Interrupter(this);
    const { interrupter } = this;
    interrupter.when = calledOff;
    const messages = [...request.transcript];
    try {
      for (;;) {
        // A replay finds nearly every reply in history, and encoding each prompt again would take most of its time.
        const prompt = workflowInfo().unsafe.isReplaying ? { omitted: true as const } : this.lessShelved(request);
        const options = localOptions(MODEL_TIMEOUT + LONGEST_QUICK_READ, `turn ${request.turn}`);
        const thought = await this.local('think', prompt, options, interrupter.scope);
        this.shelved = undefined;
        if ('omitted' in thought) continue;
        if (thought.ticket) this.shelved = { ticket: thought.ticket, messages };
        return thought;
      }
    } catch (error) {
      return { failure: `The model call did not finish: ${causeOf(error)}`, retryable: true };
    } finally {
      interrupter.when = undefined;
    }
  }

  verify(request: VerifyRequest) {
    return this.local('verify', request, localOptions(HOOK_TIMEOUT));
  }

  private lessShelved(request: ThinkRequest): RequestOf<'think'> {
    const { transcript } = request;
    if (!this.shelved?.messages.every((message, index) => message === transcript[index])) return request;
    return { ...request, ticket: this.shelved.ticket, transcript: transcript.slice(this.shelved.messages.length) };
  }

  private async attempt<Name extends 'read' | 'write' | 'preview'>(
    name: Name,
    request: RequestOf<Name>,
  ): Promise<Answered> {
    try {
      return (await this.regular(name, request, attemptOptions(request))).entries[0];
    } catch (error) {
      const answered = unanswered(request, error);
      this.record(answered);
      return answered;
    }
  }

  private header(): Envelope {
    const { historyLength: events, historySize: bytes } = workflowInfo();
    const large = events > UNREPORTED_USAGE.events || bytes > UNREPORTED_USAGE.bytes;
    return { backstitch: FORMAT, task: this.ordinal, used: large ? { events, bytes } : undefined };
  }

  private regular<Name extends keyof Activities>(name: Name, request: RequestOf<Name>, options: ActivityOptions) {
    const input = { ...this.takeEnvelope(), ...request };
    const schedule = () => scheduleActivity<ResultOf<Name> & Envelope>(ACTIVITY[name], [input], options);
    // Asked again, since a reset can come while it waits its turn.
    const start = () => this.run.resetGuard.barrier(this.epoch)?.then(schedule) ?? schedule();
    // Without `used`, whose size could differ in a replay.
    const bytes = sizeOf({ ...input, used: undefined });
    return this.observed(() => this.run.throttle.regular(bytes, start));
  }

  private async local<Name extends keyof Activities>(
    name: Name,
    request: RequestOf<Name>,
    options: LocalActivityOptions,
    scope?: CancellationScope,
  ) {
    // A local activity holds back what its workflow task has to say, such as the answer to a decision.
    if (this.run.isPublishing) await this.run.published();
    const schedule = () =>
      scheduleLocalActivity<ResultOf<Name> & Envelope>(ACTIVITY[name], [{ ...this.header(), ...request }], options);
    // A model's reply can come with the result of a read.
    const values = name === 'think' ? 2 : 1;
    return this.observed(() => this.run.throttle.local(values, scope ? () => scope.run(schedule) : schedule));
  }

  private async observed<Result extends Envelope>(activity: () => Promise<Result>): Promise<Result> {
    // Awaited only after a reset, since it would otherwise cost every activity a turn of the event loop.
    const barrier = this.run.resetGuard.barrier(this.epoch);
    if (barrier) await barrier;
    const result = await this.shielded(activity);
    if (result.used) this.budget.observe(result.used);
    return result;
  }

  /** The engine decides what a cancel means, so no scope of the caller's may cut short what it does. */
  private shielded<T>(action: () => Promise<T>): Promise<T> {
    return CancellationScope.current().cancellable ? this.run.shield.run(action) : action();
  }
}

/** Cancels its scope once `when` holds. It serves many model calls, since a scope and a condition for each are costly. */
class Interrupter {
  readonly scope = new CancellationScope({ cancellable: true, parent: new CancellationScope({ cancellable: false }) });
  when?: () => boolean;

  constructor(ports: Ports) {
    void ports.wait(() => this.when?.() ?? false).then(() => this.scope.cancel());
  }
}

/** The worker died, or its answer was lost on the way. */
function unanswered({ step, timeout, route }: AttemptRequest, error: unknown): Answered {
  const { cause } = error as { cause?: unknown };
  const timeoutType = cause instanceof TimeoutFailure && cause.timeoutType;
  if (timeoutType === 'SCHEDULE_TO_START') {
    const message = `Not sent: no worker took it from task queue "${route?.taskQueue}" in time.`;
    return { type: 'answered', step, answer: { kind: 'refused', problem: { kind: 'unavailable', message } } };
  }
  const pastItsLimit = timeoutType === 'START_TO_CLOSE';
  const problem = { kind: 'error', message: `No answer came from the worker: ${causeOf(error)}` } as const;
  const limitAt = Date.now() + (pastItsLimit ? 0 : timeout);
  return { type: 'answered', step, answer: { kind: 'unknown', problem, limitAt } };
}
