import type { z } from 'zod';
import type { Duration } from '../core/duration.js';
import type { Effect } from '../core/policy.js';
import type { Context, Stored, ToolResult, ToolTypes } from '../core/types.js';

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

export interface Applied<Input, Output> {
  input: Input;
  output: Stored<Output>;
}

type Undo<Input, Output> = (applied: Applied<Input, Output>, call: CompensationCall) => unknown;

/** A compensation inherits nothing from its write. A bare function is short for `{ execute }`. */
export type Compensation<Input, Output> =
  | Undo<Input, Output>
  | ({ execute: Undo<Input, Output> } & SettlingOptions<Applied<Input, Output>, unknown, CompensationCall>);

interface IrreversibleOptions<Hold> {
  /** `false` sends the call at once instead of at the commit, which makes it the point of no return. */
  hold?: Hold;
  /** By default a call that a model chose needs approval, and one from saga code does not. */
  approval?: boolean;
}

export interface Description {
  summary: string;
  useWhen?: string;
  avoidWhen?: string;
  returns?: string;
}

/** `error` says that the target refused, so that nothing happened, although the call returned. */
export type Check = undefined | void | 'empty' | { warning: string } | { error: string; code?: string };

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
  /** Short values, such as the current order's id, that the model is shown on every later turn. */
  entities?: (output: Output, input: Input) => Record<string, string | number | undefined>;
}

type Never<Options> = { [Name in keyof Options]?: never };
type Reversible = Never<IrreversibleOptions<boolean>>;

/** What every tool has, however its calls are settled. */
export type ToolBasics<Schema extends z.ZodType, Output, TheEffect extends Effect, TheCall = Call> = {
  /** Needed for a tool that an agent has. */
  description?: string | Description;
  input: Schema;
  effect?: TheEffect;
  execute: (input: z.output<Schema>, call: TheCall) => Output | PromiseLike<Output>;
  /** Names of fields to hide in logs, besides the usual ones such as `password` and `token`. */
  redact?: string[];
  /** Unless this returns true, the tool is neither shown to the caller's model nor run. */
  availableTo?: (context: Context) => boolean;
  /** Looks at each result. */
  check?: (output: NoInfer<Output>, input: z.output<Schema>) => Check;
  /** An operator's approval that has not come by then is denied. By default 24 hours. */
  approvalExpiry?: Duration;
} & ModelOptions<NoInfer<z.input<Schema>>, NoInfer<z.output<Schema>>, NoInfer<Output>>;

/** A write has a way to be undone, and no other effect has. */
export type EffectOptions<TheCompensation, Hold, Other = 'read' | 'keep'> =
  | ({ effect?: 'write'; compensate: TheCompensation } & Reversible)
  | ({ effect: Other; compensate?: never } & Reversible)
  | ({ effect: 'irreversible'; compensate?: never } & IrreversibleOptions<Hold>);

export type ToolDefinition<
  Schema extends z.ZodType,
  Output,
  TheEffect extends Effect,
  Hold extends boolean,
> = ToolBasics<Schema, Output, TheEffect> &
  SettlingOptions<z.output<Schema>, NoInfer<Output>, Call> &
  EffectOptions<Compensation<z.output<Schema>, NoInfer<Output>>, Hold>;

export type DefinedTool<Schema extends z.ZodType, Output, TheEffect, Hold extends boolean> = Tool<
  z.input<Schema>,
  ToolResult<Output, TheEffect extends 'irreversible' ? Hold : false>
>;

export interface Tool<Args = unknown, Result = unknown> extends ToolTypes<Args, Result> {
  readonly description?: string | Description;
  readonly input: z.ZodType;
}

/** Gives a tool its types. The worker checks the definition when it starts, where the tool has a name. */
export function defineTool<
  Schema extends z.ZodType,
  Output,
  const TheEffect extends Effect = 'write',
  const Hold extends boolean = true,
>(definition: ToolDefinition<Schema, Output, TheEffect, Hold>): DefinedTool<Schema, Output, TheEffect, Hold> {
  return definition;
}
