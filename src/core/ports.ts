import type { Budget } from './budget.js';
import type { Answered, Began, Called, Entry, Problem, Trace } from './entries.js';
import type { Outcome } from './outcome.js';
import type { Route } from './policy.js';
import type { Question } from './questions.js';
import type { SagaDefinition } from './saga-definition.js';
import type { Message } from './transcript.js';
import type { Encoded, Json } from './values.js';
import type { StepView } from './view.js';

/** Where new steps go in the ledger, so that the worker can number and key them. */
export interface Position {
  began: Began;
  nextStep: number;
  /** The tools whose policies are already recorded. */
  known: string[];
  /** Set for the calls of a nested agent or saga. */
  within?: Within;
}

export interface Within {
  step: number;
  /** With the tools that it is nested in, such as `billing.refunds`. */
  tool: string;
}

export interface PrepareRequest extends Position {
  tool: string;
  args: Encoded;
}

export interface AttemptRequest {
  /** The agent whose tool it is. A saga's tools belong to the worker. */
  agent?: string;
  variant?: string;
  dryRun?: true;
  taskId: string;
  trace?: Trace;
  context: Encoded;
  step: number;
  tool: string;
  key: string;
  input: Encoded;
  /** Set for a compensation. */
  undo?: { output: Encoded; overwrite?: true };
  /** Set for the read of what the write is about to overwrite. */
  capture?: true;
  /** What that read gave. */
  before?: { state?: Encoded };
  route?: Route;
  lookUp?: true;
  /** With a look-up: when the first attempt that is in doubt was sent. */
  inDoubtSince?: number;
  attempt: number;
  timeout: number;
  notAfter?: number;
  maxResultBytes?: number;
}

/** A task's claim to resources. Of two claims by one task, that with the higher version of its ledger counts. */
export interface Claim {
  began: Pick<Began, 'origin' | 'at' | 'whole'>;
  version: number;
}

export interface LockRequest extends Claim {
  resource: string;
  /** Only then can its wait close a circle. */
  holdsOthers: boolean;
}

export type LockAnswer = 'granted' | 'deadlock' | 'crowded';

/** All that the engine needs from the world. Entries that a port returns are recorded by that port. */
export interface Ports {
  readonly budget: Budget;
  now(): number;
  random(): number;
  /** Resolves true when `until` holds, or false once `milliseconds` have passed. */
  wait(until: () => boolean, milliseconds?: number): Promise<boolean>;
  /** The entry is durable before the next write is sent, and at the latest when the task has ended. */
  record(entry: Entry): void;
  /** Makes the entries so far durable now, for people to see. */
  publish(): void;
  /** The same, as a fence: a cancel that was acknowledged before the call has been seen when it resolves. */
  flush(): Promise<void>;
  /** Validates a call and gives it its key. */
  prepare(request: PrepareRequest): Promise<Called>;
  /** May run more than once for one call. Never rejects. */
  read(request: AttemptRequest): Promise<Answered>;
  /** Runs at most once for one call. Never rejects. */
  write(request: AttemptRequest): Promise<Answered>;
  /** Queues for a resource. Undefined if `abandoned` comes to hold first, or `milliseconds` pass. */
  lock(request: LockRequest, abandoned: () => boolean, milliseconds: number): Promise<LockAnswer | undefined>;
  /** Gives up resources, and places in their queues. */
  unlock(claim: Claim, resources: string[]): Promise<void>;
}

export interface ThinkRequest extends Position {
  turn: number;
  conversation: boolean;
  /** Goes before the transcript. */
  digest?: string;
  transcript: Message[];
  /** Goes after it, since it changes from turn to turn. */
  facts?: string;
  /** The groups of tools that are open. */
  groups: string[];
  /** The tools whose latest call was invalid. */
  repairing: string[];
  /** The time limits of the quick reads among the known tools. */
  quickReads?: [tool: string, timeout: number][];
}

/** A call of one of the tools that the engine itself gives the model. */
export type BuiltIn =
  | { name: 'finish'; output: Encoded }
  | { name: 'abort' | 'hand_over'; reason: string }
  | { name: 'ask_user'; question: string }
  | { name: 'undo'; steps: number }
  | { name: 'read_result'; ref: string; offset: number }
  | { name: 'confirm_repeat'; tool: string }
  | { name: 'open_tools'; group: string };

export type ModelCall = { id: string; name: string } & (
  | { step: number }
  | { builtIn: BuiltIn }
  /** A call of a built-in that cannot be used. */
  | { problem: Problem }
);

export interface Reply {
  /** The provider's own parts, which go back to it unchanged. */
  content: Json[];
  calls: ModelCall[];
  /** The text, if the reply has no calls and the model finished writing it. */
  finalText?: string;
  tokens?: number;
}

export type Thought<Entries = Called> =
  { reply: Reply; entries: Entries[] } | { failure: string; retryable: boolean; retryAfter?: number };

/** A reply's step may be followed by the answer to its first attempt, if it is a quick read. */
export type ThoughtAndRead = Thought<Called | Answered>;

export interface VerifyRequest {
  began: Began;
  within?: Within;
  steps: StepView<Encoded>[];
  output: Encoded;
}

/** For an agent's `onOutcome`. */
export type Notification = { began: Began; reply: string } & (
  { outcome: Outcome<Encoded>; escalation?: undefined } | { escalation: Question; outcome?: undefined }
);

export interface AgentPorts {
  /** Resolves once the hook is sure to run. */
  report(notification: Notification): Promise<void>;
  /** One call of the model, which is abandoned if `calledOff` comes to hold. Never rejects. */
  think(request: ThinkRequest, calledOff: () => boolean): Promise<ThoughtAndRead>;
  /** Called between turns. Where history has grown long, the task goes on in a new run and this never returns. */
  checkpoint(): Promise<void>;
  verify(request: VerifyRequest): Promise<{ objection?: string }>;
  /** The code of a nested saga, by its tool and the name of its export. `abandon` ends whatever that still waits on. */
  sagaFor(tool: string, name: string): (SagaDefinition & { abandon?: () => void }) | undefined;
}
