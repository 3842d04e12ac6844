import type { SharedV4ProviderOptions } from '@ai-sdk/provider';
import type { LanguageModel } from 'ai';
import type { z } from 'zod';
import type { Duration } from '../core/duration.js';
import type { Context, Stored, TaskTypes } from '../core/types.js';
import type { StepView } from '../core/view.js';
import type { AttemptOptions, Tool } from './tool.js';

export type FromContext<Value> = Value | ((context: Context) => Value | PromiseLike<Value>);

export interface Verification<Output> {
  ledger: { steps: StepView[] };
  output: Output;
  context: Context;
}

export interface AgentDefinition<Name extends string, Input extends z.ZodType, Output extends z.ZodType> {
  /** Also the workflow type that Temporal shows. */
  name: Name;
  model: FromContext<LanguageModel>;
  instructions?: FromContext<string>;
  tools: Record<string, Tool>;
  /** By default a string. Anything else is shown to the model as JSON. */
  input?: Input;
  /** By default the model's final reply, as a string. */
  output?: Output;
  /** The last check before the commit. A throw, or `false`, rolls the task back. */
  verify?: (verification: Verification<Stored<z.output<Output>>>) => unknown;
  /** The task rolls back after this long, not counting time spent waiting for a person. By default 1 hour. */
  deadline?: Duration;
  /** The task rolls back if the model has not finished after this many replies. By default 100. */
  maxTurns?: number;
  /** For a model call that fails in a way that may pass. The defaults are those of a tool. */
  retry?: AttemptOptions['retry'];
  /** Passed to the model. */
  settings?: { maxOutputTokens?: number; temperature?: number; providerOptions?: SharedV4ProviderOptions };
}

export interface Agent<Name extends string = string, Input = unknown, Output = unknown> extends TaskTypes<
  Input,
  Output
> {
  readonly name: Name;
  readonly tools: Record<string, Tool>;
}

/** Gives an agent its types. The worker checks the definition when it starts. */
export function defineAgent<
  const Name extends string,
  Input extends z.ZodType = z.ZodString,
  Output extends z.ZodType = z.ZodString,
>(definition: AgentDefinition<Name, Input, Output>): Agent<Name, z.input<Input>, Stored<z.output<Output>>> {
  return definition;
}
