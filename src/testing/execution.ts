import { setImmediate as quiescence } from 'node:timers/promises';
import { Budget } from '../core/budget.js';
import type { Answered, Called, Entry } from '../core/entries.js';
import type {
  AgentPorts,
  AttemptRequest,
  Notification,
  Ports,
  PrepareRequest,
  ThinkRequest,
  Thought,
  VerifyRequest,
} from '../core/ports.js';
import type { Decision } from '../core/questions.js';
import type { Letter } from '../core/transcript.js';
import { chance } from './timeline.js';

export type Activity =
  | { name: 'begin'; request: { ordinal: number } }
  | { name: 'prepare'; request: PrepareRequest }
  | { name: 'think'; request: ThinkRequest }
  | { name: 'verify'; request: VerifyRequest }
  | { name: 'read' | 'write'; request: AttemptRequest }
  | { name: 'record'; request?: undefined }
  | { name: 'report'; request: Notification };

/** Payloads are JSON text, as in Temporal, so that nothing is shared between a workflow, its worker and its replay. */
export interface Command {
  name: Activity['name'] | 'timer';
  payload: string;
  /** What a regular activity makes durable. */
  entries?: Entry[];
}

export type Signal = { cancel: true } | { decision: Decision } | { letter: Letter };

/** A signal, or the result of the command with that index. */
export type Event = Signal | { command: number; result: string };

export interface Activation {
  at: number;
  events: Event[];
}

export const isLocal = ({ name }: Command): boolean => ['begin', 'prepare', 'think', 'verify', 'read'].includes(name);

/** The engine's ports in memory, for one life of a workflow on one worker. Its code is a function of its activations. */
export class Execution implements Ports, AgentPorts {
  readonly budget = new Budget();
  readonly commands: Command[] = [];
  /** The commands whose results are awaited. */
  readonly pending = new Map<number, (result: unknown) => void>();
  onSignal: (signal: Signal) => void = () => undefined;
  onRecord: (entry: Entry) => void = () => undefined;
  private time = 0;
  private draws = 0;
  private unrecorded: Entry[] = [];
  private readonly conditions = new Map<() => void, () => boolean>();
  private readonly publishing = new Set<Promise<unknown>>();

  constructor(
    private readonly seed: number,
    readonly sagaFor: AgentPorts['sagaFor'],
  ) {}

  /** Delivers the events, and returns once the workflow's code can do no more. */
  async activate({ at, events }: Activation): Promise<void> {
    this.time = at;
    for (const event of events) if (!('command' in event)) this.onSignal(structuredClone(event));
    for (const event of events) {
      if (!('command' in event)) continue;
      this.pending.get(event.command)?.(JSON.parse(event.result));
      this.pending.delete(event.command);
    }
    for (let due: (() => void)[] = []; ;) {
      for (const release of due) release();
      await quiescence();
      due = [...this.conditions].filter(([, holds]) => holds()).map(([release]) => release);
      if (due.length === 0) return;
    }
  }

  now(): number {
    return this.time;
  }

  random(): number {
    return chance(this.seed, `draw ${this.draws++}`);
  }

  async wait(until: () => boolean, milliseconds?: number): Promise<boolean> {
    if (until()) return true;
    const timer = milliseconds === undefined ? undefined : { name: 'timer' as const, payload: `${milliseconds}` };
    return (await this.unless(until, timer)) === undefined;
  }

  record(entry: Entry): void {
    this.unrecorded.push(entry);
    this.onRecord(entry);
  }

  publish(): void {
    const done: Promise<unknown> = this.flush().then(() => this.publishing.delete(done));
    this.publishing.add(done);
  }

  async published(): Promise<void> {
    while (this.publishing.size > 0) await Promise.all(this.publishing);
  }

  async flush(): Promise<void> {
    await this.run({ name: 'record' });
  }

  prepare(request: PrepareRequest): Promise<Called> {
    return this.run({ name: 'prepare', request });
  }

  read(request: AttemptRequest): Promise<Answered> {
    return this.run({ name: 'read', request });
  }

  write(request: AttemptRequest): Promise<Answered> {
    return this.run({ name: 'write', request });
  }

  /** A simulated task is alone in its world. */
  lock(): Promise<'granted'> {
    return Promise.resolve('granted');
  }

  unlock(): Promise<void> {
    return Promise.resolve();
  }

  async think(request: ThinkRequest, calledOff: () => boolean): Promise<Thought> {
    const thought = await this.run<Thought | undefined>({ name: 'think', request }, calledOff);
    return thought ?? { failure: 'The model call was abandoned.', retryable: true };
  }

  verify(request: VerifyRequest): Promise<{ objection?: string }> {
    return this.run({ name: 'verify', request });
  }

  async report(request: Notification): Promise<void> {
    await this.run({ name: 'report', request });
  }

  /** History has no limit here, so there is no need for a new run. */
  checkpoint(): Promise<void> {
    return Promise.resolve();
  }

  async run<Result>({ name, request }: Activity, abandoned?: () => boolean): Promise<Result> {
    const command: Command = { name, payload: JSON.stringify(request ?? null) };
    if (isLocal(command)) await this.published();
    else command.entries = this.unrecorded.splice(0);
    return (await this.unless(abandoned, command)) as Result;
  }

  /** The command's result, or undefined if the condition holds first. */
  private unless(condition?: () => boolean, command?: Command): Promise<unknown> {
    return new Promise((resolve) => {
      const index = command ? this.commands.push(command) - 1 : -1;
      const finish = (result?: unknown) => {
        this.conditions.delete(finish);
        this.pending.delete(index);
        resolve(result);
      };
      if (condition) this.conditions.set(finish, condition);
      if (command) this.pending.set(index, finish);
    });
  }
}
