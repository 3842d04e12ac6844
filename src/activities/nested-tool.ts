import { SAGA, type SagaDefinition } from '../core/saga-definition.js';
import type { TaskTypes } from '../core/types.js';
import type { Agent } from './agent.js';
import { DefinitionError } from './errors.js';
import type { ArgsOf, InputOf, InputSchema } from './input-schema.js';
import type { Description, Tool, ToolOptions } from './tool.js';

/** The property under which a tool carries the agent or the saga that it runs. */
const NESTED = Symbol.for('backstitch.nested');

export type Nested = { agent: Agent } | { name: string; saga: SagaDefinition; tools: Record<string, unknown> };

export const nestedIn = (tool: unknown): Nested | undefined => (Object(tool) as { [NESTED]?: Nested })[NESTED];

export const NESTED_OPTIONS = [
  'examples',
  'availableTo',
  'approval',
  'approvalExpiry',
  'requires',
  'identity',
  'wording',
  'locks',
  'lockWait',
  'redact',
] as const;

export type NestedOptions<Args, Input> = { description: string | Description } & Pick<
  ToolOptions<Args, Input, never, never>,
  (typeof NESTED_OPTIONS)[number]
>;

type RequestFor<Input> = Input extends string ? { request: string } : Input;

/** Makes an agent into a tool of another. Its calls are steps of that one's task. */
export function agentTool<Input, Output>(
  agent: Agent<string, Input, Output>,
  options: NestedOptions<RequestFor<Input>, RequestFor<Input>>,
): Tool<RequestFor<Input>, Output> {
  return { ...options, [NESTED]: { agent } } as object as Tool<RequestFor<Input>, Output>;
}

type SagaNames<Module> = { [Name in keyof Module]: '~task' extends keyof Module[Name] ? Name : never }[keyof Module] &
  string;

/** Makes a saga into a tool of an agent. `workflows` is the module that the worker has as its workflow file. */
export function sagaTool<Module extends object, Name extends SagaNames<Module>, Schema extends InputSchema>(
  workflows: Module,
  name: Name,
  options: NestedOptions<NoInfer<ArgsOf<Schema>>, NoInfer<InputOf<Schema>>> & {
    /** What the model is shown, and has to give. */
    input: Schema &
      (Module[Name] extends TaskTypes<infer Input, unknown>
        ? InputOf<Schema> extends Input
          ? unknown
          : { 'has to give': Input }
        : never);
    /** Those that the saga may call. */
    tools: Record<string, Tool>;
  },
): Tool<ArgsOf<Schema>> {
  const saga = (Object(workflows[name]) as { [SAGA]?: SagaDefinition })[SAGA];
  if (!saga) throw new DefinitionError(`\`sagaTool\` was given a module that exports no saga named "${name}".`);
  const { tools, ...rest } = options;
  return { ...rest, [NESTED]: { name, saga, tools } } as object as Tool<ArgsOf<Schema>>;
}
