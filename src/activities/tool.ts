import type { Duration } from '../core/duration.js';
import type { Effect } from '../core/policy.js';
import type { Context, Stored, ToolResult, ToolTypes } from '../core/types.js';
import type { ArgsOf, InputOf, InputSchema } from './input-schema.js';

/** The second argument of every tool function. */
export interface Call {
  /** The idempotency key, the same for every attempt. */
  key: string;
  /** Fires at the attempt's time limit. */
  signal: AbortSignal;
  context: Context;
  taskId: string;
  step: number;
  /** From 1. */
  attempt: number;
}

/** What a write's `execute` and `reconcile` get besides, and its compensation with the input and the output. */
export interface Captured<Before> {
  /** What `capture` returned. */
  before: Stored<Before>;
}

export interface CompensationCall extends Call {
  /** The key of the write that is being undone. */
  forwardKey: string;
  /** An operator has answered `RecordChanged` with `overwrite`. */
  overwrite: boolean;
}

/** What `reconcile` gets besides. Its `attempt` is the number of the latest attempt. */
export interface LookUp {
  /** When the first attempt that is in doubt was sent. */
  sentAt: Date;
}

/** What `reconcile` found at the target. `pending` means that it cannot tell yet. */
export type Finding<Output> =
  | ({ status: 'found' } & (undefined extends Output ? { output?: Output } : { output: Output }))
  /** With `final`, the target will refuse every attempt made so far, so there is no settling time to wait out. */
  | { status: 'not_found'; final?: boolean }
  | { status: 'pending' };

export interface AttemptOptions {
  /** The time limit of one attempt. By default 30 seconds. */
  timeout?: Duration;
  /** By default 5 attempts, or 8 for a compensation, with waits that double from 1 second up to 1 minute. */
  retry?: { attempts?: number; initialDelay?: Duration; maxDelay?: Duration };
}

/** How an attempt with an unknown outcome is settled. With none of these, an operator is asked. */
export interface SettlingOptions<Subject, Output, TheCall> extends AttemptOptions {
  /** The target deduplicates on the key, and remembers it for `retention`: by default 24 hours. */
  idempotent?: boolean | { retention: Duration };
  /** Sending it twice has the effect of sending it once, as with an upsert or a delete. */
  repeatable?: boolean;
  /** Asks the target whether the write landed. */
  reconcile?: (subject: Subject, call: TheCall & LookUp) => Finding<Output> | PromiseLike<Finding<Output>>;
  /** How long after its time limit a stray attempt might still land. By default 30 seconds. */
  settlingTime?: Duration;
}

export interface Applied<Input, Output, Before = undefined> extends Captured<Before> {
  input: Input;
  output: Stored<Output>;
}

type Undo<Subject> = (applied: Subject, call: CompensationCall) => unknown;

/** A compensation inherits nothing from its write. A bare function is short for `{ execute }`. */
export type Compensation<Input, Output, Before = undefined> =
  | Undo<Applied<Input, Output, Before>>
  | ({ execute: Undo<Applied<Input, Output, Before>> } & CompensationSettling<Input, Output, Before>);

export type CompensationSettling<Input, Output, Before> = SettlingOptions<
  Applied<Input, Output, Before>,
  unknown,
  CompensationCall
>;

interface IrreversibleOptions<Hold> {
  /** `false` sends the call at once instead of at the commit, which makes it the point of no return. */
  hold?: Hold;
}

export interface Description {
  summary: string;
  useWhen?: string;
  avoidWhen?: string;
  returns?: string;
}

/** `error` says that the target refused, so that nothing happened, although the call returned. */
export type Check = undefined | void | 'empty' | { warning: string } | { error: string | undefined; code?: string };

/** These shape what a model may do with the tool, and what it sees of the result. Sagas are not bound by them. */
interface ModelOptions<Args, Input, Output> {
  /** Arguments to show the model. Each is checked against the schema when the worker starts. */
  examples?: Args[];
  /** Tools that must have succeeded before this one is run. */
  requires?: string[];
  /** The fields that say which business object a write is about. A second call for it is a repeat or a conflict. */
  identity?: (keyof Input & string)[];
  /** With `identity`: the fields in which a repeat may differ and still mean the same. */
  wording?: (keyof Input & string)[];
  /** For a read: the same call gets the same result again, until the task's next write. */
  cache?: boolean;
  /** What the model is shown in place of the output, which it can still page through. */
  summarize?: (output: Output, input: Input) => unknown;
  /** All that the model is ever shown of the output, where that holds something which it must not see. */
  showModel?: (output: Output, input: Input) => unknown;
  /** Short values, such as the current order's id, that the model is shown on every later turn. */
  entities?: (output: Output, input: Input) => Record<string, string | number | undefined>;
}

type Never<Options> = { [Name in keyof Options]?: never };
type Reversible = Never<IrreversibleOptions<boolean>>;

/** What every tool has, however it is run and settled. */
export type ToolOptions<Args, Input, Output, TheEffect extends Effect> = {
  /** Needed for a tool that an agent has. */
  description?: string | Description;
  effect?: TheEffect;
  /** Names of fields to hide in logs, besides the usual ones such as `password` and `token`. */
  redact?: string[];
  /** Unless this returns true, the tool is neither shown to the caller's model nor run. */
  availableTo?: (context: Context) => boolean;
  /** Looks at each result. */
  check?: (output: Output, input: Input) => Check;
  /** Whether an operator has to approve a call. By default only an irreversible one that a model chose. */
  approval?: boolean | ((input: Input, context: Context) => boolean | PromiseLike<boolean>);
  /** An operator's approval that has not come by then is denied. By default 24 hours. */
  approvalExpiry?: Duration;
  /** Names what a call touches, such as `order:42`. The task then has those to itself until it ends. */
  locks?: (input: Input, context: Context) => string | string[];
  /** How long a call waits for each lock before it fails. By default 5 minutes. */
  lockWait?: Duration;
  /** In a dry run, this runs in place of `execute`. It must change nothing, and returns what `execute` would. */
  preview?: (input: Input, call: Call) => Output | PromiseLike<Output>;
  /** Only this queue's workers run it. An attempt that none has taken after `wait`, by default 1 minute, is `Unavailable`. */
  taskQueue?: string | { name: string; wait: Duration };
} & ModelOptions<Args, Input, Output>;

export type ToolBasics<Schema extends InputSchema, Output, TheEffect extends Effect, TheCall = Call> = {
  /** A zod schema, a JSON Schema, or any schema that the AI SDK takes. */
  input: Schema;
  execute: (input: InputOf<Schema>, call: TheCall) => Output | PromiseLike<Output>;
} & ToolOptions<NoInfer<ArgsOf<Schema>>, NoInfer<InputOf<Schema>>, NoInfer<Output>, TheEffect>;

/** A write has a way to be undone, and no other effect has. */
export type EffectOptions<TheCompensation, Hold, Other = 'read' | 'keep'> =
  | ({ effect?: 'write'; compensate: TheCompensation } & Reversible)
  | ({ effect: Other; compensate?: never } & Reversible)
  | ({ effect: 'irreversible'; compensate?: never } & IrreversibleOptions<Hold>);

/** How a tool is settled and undone. */
export type Undoing<Input, Output, Hold, Before, TheCompensation = Compensation<Input, Output, NoInfer<Before>>> = {
  /** For a write: reads what it is about to overwrite. That is stored before the write is sent. */
  capture?: (input: Input, call: Call) => Before | PromiseLike<Before>;
} & SettlingOptions<Input, Output, Call & Captured<NoInfer<Before>>> &
  EffectOptions<TheCompensation, Hold>;

export type ToolDefinition<
  Schema extends InputSchema,
  Output,
  TheEffect extends Effect,
  Hold extends boolean,
  Before = undefined,
> = ToolBasics<Schema, Output, TheEffect, Call & Captured<NoInfer<Before>>> &
  Undoing<NoInfer<InputOf<Schema>>, NoInfer<Output>, Hold, Before>;

export type DefinedTool<Args, Output, TheEffect, Hold extends boolean> = Tool<
  Args,
  ToolResult<Output, TheEffect extends 'irreversible' ? Hold : false>
>;

export interface Tool<Args = unknown, Result = unknown> extends ToolTypes<Args, Result> {
  readonly description?: string | Description;
  readonly input: InputSchema;
}

/** Gives a tool its types. The worker checks the definition when it starts, where the tool has a name. */
export function defineTool<
  Schema extends InputSchema,
  Output,
  const TheEffect extends Effect = 'write',
  const Hold extends boolean = true,
  Before = undefined,
>(
  definition: ToolDefinition<Schema, Output, TheEffect, Hold, Before>,
): DefinedTool<ArgsOf<Schema>, Output, TheEffect, Hold> {
  return definition;
}
