import type { SharedV4ProviderOptions } from '@ai-sdk/provider';
import type { LanguageModel } from 'ai';
import type { z } from 'zod';
import type { Fallbacks } from '../core/agent/plan.js';
import type { Duration } from '../core/duration.js';
import type { Outcome } from '../core/outcome.js';
import type { StepEffect } from '../core/policy.js';
import type { Question } from '../core/questions.js';
import type { Context, Stored, TaskTypes } from '../core/types.js';
import type { StepView } from '../core/view.js';
import type { AttemptOptions, Tool } from './tool.js';
import type { Variant } from './variants.js';

export type FromContext<Value> = Value | ((context: Context) => Value | PromiseLike<Value>);

export const fromContext = <Value>(value: FromContext<Value>, context: Context) =>
  typeof value === 'function' ? (value as (context: Context) => Value | PromiseLike<Value>)(context) : value;

/** A valid call that the model has made, as the policy sees it. */
export interface ProposedCall {
  tool: string;
  /** The nested agents and sagas in which the call is made, outermost first, by the names of their tools. */
  within: string[];
  effect: StepEffect;
  input: unknown;
  context: Context;
  /** From 0 to 1, with `statesConfidence`. It is 0 if the model stated none. */
  confidence: number;
}

export type Verdict = 'allow' | { deny: string } | { ask: 'user' | 'operator'; reason?: string };

export interface Token {
  taskId: string;
  turn: number;
  /** Differs for each try of a model call. When it changes, discard the text of the one before. */
  attempt: string;
  text: string;
  context: Context;
}

/** A task has ended, or has escalated and waits for an operator. */
export type OutcomeEvent<Output> = {
  taskId: string;
  /** The same each time that the hook is tried for this event. */
  key: string;
  /** What the user was told. */
  reply: string;
  context: Context;
} & ({ outcome: Outcome<Output>; escalation?: undefined } | { escalation: Question; outcome?: undefined });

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
  /** More tools, which the model is shown only once it has opened their group. */
  groups?: Record<string, { description: string; tools: Record<string, Tool> }>;
  /** Other versions of the agent to try on a share of its tasks, by name. It is asked at each task's start and each turn. */
  variants?: (context: Context) => Record<string, Variant> | PromiseLike<Record<string, Variant>>;
  /** Sees each valid call, also those of nested agents and sagas. A throw denies it. */
  policy?: (call: ProposedCall) => Verdict | PromiseLike<Verdict>;
  /** The user has to confirm every call but reads. */
  confirmWrites?: boolean;
  /** The model states how sure it is of each call, for `policy` to use. */
  statesConfidence?: boolean;
  /** By default a string. Anything else is shown to the model as JSON. */
  input?: Input;
  /** By default the model's final reply, as a string. */
  output?: Output;
  /** The last check before the commit. A throw, or `false`, rolls the task back. */
  verify?: (verification: Verification<Stored<z.output<Output>>>) => unknown;
  /** The task rolls back after this long, not counting time spent waiting for a person. By default 1 hour. */
  deadline?: Duration;
  /** An open request rolls back if the user has not answered by then. By default 30 minutes. */
  idleTimeout?: Duration;
  limits?: {
    /** For each request. By default 200 turns, 500 calls and 10 million tokens. */
    turns?: number;
    calls?: number;
    tokens?: number;
    /** Old turns are trimmed past this. By default 200,000. */
    transcriptChars?: number;
    /** A longer result is cut into pages. By default 12,000. */
    resultChars?: number;
  };
  /** What the user is told when the model cannot reply. */
  replies?: Partial<Record<keyof Fallbacks, FromContext<string>>>;
  /** Runs at least once for each outcome and each escalation, and is tried again until it returns. */
  onOutcome?: (event: OutcomeEvent<Stored<z.output<Output>>>) => unknown;
  /** Gets the model's text as it is written, before anything has committed. Best effort. */
  onToken?: (token: Token) => unknown;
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
