import { millisecondsOf } from '../../core/duration.js';
import type { Effect } from '../../core/policy.js';
import { messageOf } from '../../core/text.js';
import { fromContext, type FromContext } from '../agent.js';
import { DefinitionError, Unavailable } from '../errors.js';
import type { ArgsOf, InputOf, InputSchema } from '../input-schema.js';
import { DEFAULT_TIMEOUT } from '../load-tool.js';
import type {
  Applied,
  AttemptOptions,
  Call,
  CompensationCall,
  DefinedTool,
  EffectOptions,
  LookUp,
  ToolBasics,
} from '../tool.js';
import { runOnce, settle } from './barrier.js';
import { checkDatabase, type Database, type Transaction } from './database.js';

type Undo<Input, Output, Tx> = (applied: Applied<Input, Output>, call: CompensationCall & { tx: Tx }) => unknown;

type Compensation<Input, Output, Tx> =
  Undo<Input, Output, Tx> | ({ execute: Undo<Input, Output, Tx> } & AttemptOptions);

/** A tool's definition, without the ways of settling that the barrier gives it. Its functions get `tx` besides. */
export type BarrierToolDefinition<Tx, Schema extends InputSchema, Output, TheEffect extends Effect, Hold> = ToolBasics<
  Schema,
  Output,
  TheEffect,
  Call & { tx: Tx }
> &
  AttemptOptions &
  EffectOptions<Compensation<InputOf<Schema>, NoInfer<Output>, Tx>, Hold, 'keep'>;

interface Operation<Tx> extends AttemptOptions {
  execute: (subject: unknown, call: Call & { tx: Tx }) => unknown;
}

const SETTLING_OPTIONS = ['idempotent', 'repeatable', 'reconcile', 'settlingTime'];

/**
 * Defines a tool whose write and compensation each run in a transaction of your database, exactly once, however often
 * and however late they are sent.
 */
export function withBarrier<
  Tx extends Transaction,
  Schema extends InputSchema,
  Output,
  const TheEffect extends Effect = 'write',
  const Hold extends boolean = true,
>(
  database: FromContext<Database<Tx>>,
  definition: BarrierToolDefinition<NoInfer<Tx>, Schema, Output, TheEffect, Hold>,
): DefinedTool<ArgsOf<Schema>, Output, TheEffect, Hold> {
  if (typeof database !== 'function') checkDatabase(database);
  const databaseFor = async ({ context }: Call) => {
    try {
      return await fromContext(database, context);
    } catch (cause) {
      throw new Unavailable(`The database could not be chosen: ${messageOf(cause)}`, { cause });
    }
  };

  function guard(operation: Operation<Tx>) {
    const own = SETTLING_OPTIONS.find((option) => option in operation);
    if (own) throw new DefinitionError(`The barrier settles its tools itself. Remove \`${own}\`.`);
    // The worker names the tool when it finds this.
    if (typeof operation.execute !== 'function') return operation;
    const timeout = millisecondsOf(operation.timeout) ?? DEFAULT_TIMEOUT;
    return {
      ...operation,
      idempotent: true,
      execute: async (subject: unknown, call: Call) =>
        runOnce(await databaseFor(call), call, timeout, (tx) => operation.execute(subject, { ...call, tx })),
      reconcile: async (_: unknown, call: Call & LookUp) => settle(await databaseFor(call), call, timeout),
    };
  }

  const undo = definition.compensate as Operation<Tx> | Operation<Tx>['execute'] | undefined;
  const compensate = undo && guard(typeof undo === 'function' ? { execute: undo } : undo);
  return { ...guard(definition as Operation<Tx>), input: definition.input, ...(compensate && { compensate }) };
}
