import type { Queued } from './transcript.js';

/**
 * What callers give when they start a task, and every tool function gets. Declare its fields once:
 *
 *     declare module 'backstitch' {
 *       interface Context { tenant: string }
 *     }
 */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type -- users add the fields
export interface Context {}

/** `context` has to be given as soon as `Context` has a required field. */
export type WithContext = object extends Context ? { context?: Context } : { context: Context };

type Intact = string | number | boolean | bigint | null | undefined | void | Date | RegExp | URL | ArrayBuffer;
type Callable = (...args: never[]) => unknown;

/** A value after its trip through history: its data is whole, and methods are gone. */
export type Stored<T> = unknown extends T
  ? T
  : T extends Intact
    ? T
    : T extends Uint8Array
      ? Uint8Array
      : T extends ArrayBufferView
        ? T
        : T extends ReadonlyMap<infer Key, infer Value>
          ? Map<Stored<Key>, Stored<Value>>
          : T extends ReadonlySet<infer Value>
            ? Set<Stored<Value>>
            : T extends Callable | symbol
              ? undefined
              : T extends readonly unknown[]
                ? { [Index in keyof T]: Stored<T[Index]> }
                : T extends { toJSON(): infer Data }
                  ? Stored<Data>
                  : { [Name in keyof T]: Stored<T[Name]> };

/** Carries a tool's types into the sandbox, where the tool itself cannot go. Never set. */
export interface ToolTypes<Args = unknown, Result = unknown> {
  readonly '~tool'?: { args: Args; result: Result };
}

export type ToolResult<Output, Held extends boolean> = Held extends true ? Queued : Stored<Output>;

/** Carries the types of an agent or a saga to the client. Never set. */
export interface TaskTypes<Input = unknown, Output = unknown> {
  readonly '~task'?: { input: Input; output: Output };
}

/** An agent goes by its `name`, and a saga by the name under which it is exported. */
type NameOf<Definition, Key> = '~task' extends keyof Definition
  ? Definition extends { tools: object; name: infer Name extends string }
    ? Name
    : Key & string
  : never;

/** The agents and sagas among a module's exports, by name. */
export type TasksOf<Module> = {
  [Key in keyof Module as NameOf<Module[Key], Key>]: Module[Key] extends TaskTypes<infer Input, infer Output>
    ? { input: Input; output: Output }
    : never;
};

export type Catalogue = Record<string, { input: unknown; output: unknown }>;

/** With no module given, any name, input and output. */
export type CatalogueOf<Module> = [Module] extends [never]
  ? Catalogue
  : TasksOf<Module> extends infer Tasks extends Catalogue
    ? Tasks
    : never;
