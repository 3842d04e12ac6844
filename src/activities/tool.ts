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
}

/** What `reconcile` found at the target. `pending` means that it cannot tell yet. */
export type Finding<Output> =
  | ({ status: 'found' } & (undefined extends Output ? { output?: Output } : { output: Output }))
  | { status: 'not_found' }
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
  reconcile?: (subject: Subject, call: TheCall) => Finding<Output> | PromiseLike<Finding<Output>>;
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
  /** An approval that nobody has given by then is denied. By default 24 hours. */
  approvalExpiry?: Duration;
}

type Never<Options> = { [Name in keyof Options]?: never };
type Reversible = Never<IrreversibleOptions<boolean>>;

export type ToolDefinition<Schema extends z.ZodType, Output, TheEffect extends Effect, Hold extends boolean> = {
  /** Needed for a tool that an agent has. */
  description?: string;
  input: Schema;
  effect?: TheEffect;
  execute: (input: z.output<Schema>, call: Call) => Output | PromiseLike<Output>;
  /** Names of fields to hide in logs, besides the usual ones such as `password` and `token`. */
  redact?: string[];
} & SettlingOptions<z.output<Schema>, NoInfer<Output>, Call> &
  (
    | ({ effect?: 'write'; compensate: Compensation<z.output<Schema>, NoInfer<Output>> } & Reversible)
    | ({ effect: 'read' | 'keep'; compensate?: never } & Reversible)
    | ({ effect: 'irreversible'; compensate?: never } & IrreversibleOptions<Hold>)
  );

export interface Tool<Args = unknown, Result = unknown> extends ToolTypes<Args, Result> {
  readonly description?: string;
  readonly input: z.ZodType;
}

/** Gives a tool its types. The worker checks the definition when it starts, where the tool has a name. */
export function defineTool<
  Schema extends z.ZodType,
  Output,
  const TheEffect extends Effect = 'write',
  const Hold extends boolean = true,
>(
  definition: ToolDefinition<Schema, Output, TheEffect, Hold>,
): Tool<z.input<Schema>, ToolResult<Output, TheEffect extends 'irreversible' ? Hold : false>> {
  return definition;
}
