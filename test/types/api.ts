// Compiled, never run. Each @ts-expect-error is a mistake that the types have to catch.
import { defineAgent, defineTool, type Queued } from 'backstitch';
import { createClient } from 'backstitch/client';
import { scriptedModel } from 'backstitch/testing';
import { createWorker } from 'backstitch/worker';
import { defineSaga } from 'backstitch/workflow';
import { z } from 'zod';

declare module 'backstitch' {
  interface Context {
    tenant: string;
  }
}

declare function is<T>(value: T): void;
const input = z.object({ cents: z.number(), currency: z.string().default('EUR') });
const execute = async () => ({ id: 'a', at: new Date(), total: { toJSON: () => '1.00' } });

const charge = defineTool({
  input,
  execute: async ({ currency }, { context }) => ({ ...(await execute()), label: currency.trim() + context.tenant }),
  reconcile: () => ({ status: 'not_found' }),
  compensate: {
    idempotent: true,
    execute({ input, output }, { forwardKey }) {
      is<[number, Date, string, string]>([input.cents, output.at, output.total, forwardKey]);
      // @ts-expect-error -- no such field
      is(output.nothing);
    },
    reconcile: async ({ output }) => (output.id ? { status: 'found' } : { status: 'pending' }),
  },
});
defineTool({
  input,
  effect: 'keep',
  execute,
  examples: [{ cents: 5 }],
  identity: ['currency'],
  availableTo: ({ tenant }) => tenant !== 'a',
  check: (output, { currency }) => (output.id ? undefined : { warning: currency }),
  summarize: ({ at }) => at.getFullYear(),
  entities: ({ id }) => ({ orderId: id }),
});
// @ts-expect-error -- not a field of the input
defineTool({ input, execute, effect: 'keep', identity: ['orderId'] });
// @ts-expect-error -- an example has to fit the input
defineTool({ input, execute, effect: 'keep', examples: [{ cents: '5' }] });
const email = defineTool({ input, effect: 'irreversible', execute });
const payout = defineTool({ input, effect: 'irreversible', hold: false, execute });
defineTool({ input, execute, compensate: ({ output }) => is<string>(output.id) });

// @ts-expect-error -- neither a compensation nor another effect
defineTool({ input, execute });
// @ts-expect-error -- a write needs a compensation
defineTool({ input, execute, effect: 'write' });
// @ts-expect-error -- a read has nothing to undo
defineTool({ input, execute, effect: 'read', compensate: () => {} });
// @ts-expect-error -- only an irreversible call is held
defineTool({ input, execute, effect: 'keep', hold: false });
// @ts-expect-error -- what is found has to be what execute returns
defineTool({ input, execute, effect: 'keep', reconcile: () => ({ status: 'found', output: 7 }) });
// @ts-expect-error -- a duration needs a unit
defineTool({ input, execute, effect: 'read', timeout: '30' });

const tools = { charge, email, payout };

const checkout = defineSaga<typeof tools>()(async (steps, order: { cents: number }, { context }) => {
  is<Queued>(await steps.email(order));
  is<string>((await steps.payout(order)).id + context.tenant);
  // @ts-expect-error -- wrong arguments
  await steps.charge({ cents: '5' });
  // @ts-expect-error -- no such tool
  await steps.refund(order);
  return steps.charge(order);
});
const validated = defineSaga<typeof tools>()(async (_, order) => order.currency, { input });
const bare = defineSaga<typeof tools>()(async () => {});

is<Date>((await checkout.run({ cents: 1 }, { context: { tenant: 'a' } })).at);
// @ts-expect-error -- the context is missing
await checkout.run({ cents: 1 });
// @ts-expect-error -- inside a workflow, a saga is run with `run`
await checkout({ cents: 1 });

const model = scriptedModel([]);
const agent = defineAgent({ name: 'concierge', model, instructions: ({ tenant }) => tenant, tools });
const typed = defineAgent({
  name: 'clerk',
  model: () => model,
  tools,
  input,
  output: z.number(),
  verify: ({ output }) => output > 0,
});
await createWorker({ agents: [agent, typed], tools });

export const app = { agent, typed, checkout, validated, bare, tools, other: 7 };
const tasks = await createClient<typeof app>();
const context = { tenant: 'a' };

const trip = await tasks.run('concierge', { id: 'a', input: 'Lisbon', context });
if (trip.status === 'committed') is<string>(trip.output);
else is<string>(trip.reason.message);
// @ts-expect-error -- there is no output until the status has been checked
is(trip.output);
const order = await tasks.run('checkout', { id: 'a', input: { cents: 1 }, context });
if (order.status === 'committed') is<Date>(order.output.at);
const total = await tasks.get<'clerk'>('a').result();
if (total.status === 'committed') is<number>(total.output);
await tasks.run('bare', { id: 'a', context });
await tasks.run('validated', { id: 'a', input: { cents: 1 }, context });

// @ts-expect-error -- an agent goes by its name
await tasks.run('agent', { id: 'a', input: 'Lisbon', context });
// @ts-expect-error -- not a task
await tasks.run('tools', { id: 'a', context });
// @ts-expect-error -- wrong input
await tasks.run('clerk', { id: 'a', input: 'Lisbon', context });
// @ts-expect-error -- the context is missing
await tasks.run('concierge', { id: 'a', input: 'Lisbon' });

await (await createClient()).run('anything', { id: 'a', input: 7, context });

is<string>((await tasks.send('concierge', { id: 'a', messageId: 'm', text: 'Hello', context })).text);
// @ts-expect-error -- a message is text or a confirmation
await tasks.send('concierge', { id: 'a', messageId: 'm', context });
