import { defineAgent, defineTool, Rejected } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { defineSaga } from 'backstitch/workflow';
import { z } from 'zod';

const order = z.object({ order: z.string() });

/** A shop in memory with five writes, one of each sort. `flaws` plants mistakes in its tools. */
export function newShop(flaws = [], newId = (prefix, count) => `${prefix}-${count}`) {
  const has = (flaw) => flaws.includes(flaw);
  const state = {
    stock: { widgets: 10, reserved: 0 },
    balance: 500,
    parcels: [{ id: 'P-0', order: 'earlier' }],
    status: 'new',
    points: 0,
    mail: [],
    notes: [],
  };
  const replies = new Map();
  const once = (key, action) => replies.get(key) ?? replies.set(key, action()).get(key);
  let made = 0;

  const tools = {
    reserve: defineTool({
      description: 'Reserve stock.',
      input: order,
      idempotent: true,
      execute: (_, { key }) =>
        once(key, () => {
          state.stock.widgets -= 3;
          state.stock.reserved += 3;
          return { count: 3 };
        }),
      reconcile: (_, { key }) =>
        replies.has(key)
          ? { status: 'found', output: has('misreports behind its key') ? { count: 1 } : replies.get(key) }
          : { status: 'not_found' },
      compensate: {
        idempotent: true,
        execute: ({ output }, { key, forwardKey }) =>
          once(has('undoes under the forward key') ? forwardKey : key, () => {
            state.stock.widgets += output.count;
            if (!has('undoes only part')) state.stock.reserved -= output.count;
            if (has('forgets the key at an undo')) replies.delete(forwardKey);
            return {};
          }),
      },
    }),
    charge: defineTool({
      description: 'Charge the card.',
      input: order,
      idempotent: true,
      async execute(_, { key, taskId }) {
        const charge = () => ((state.balance -= 100), { id: newId('C', ++made) });
        if (has('ignores its key')) return charge();
        if (has('charges a task only once')) return once(taskId, charge);
        if (has('rejects a key that it knows') && replies.has(key)) throw new Rejected('A duplicate.');
        if (!has('checks its key and then writes') || replies.has(key)) return once(key, charge);
        await Promise.resolve();
        return replies.set(key, charge()).get(key);
      },
      compensate: {
        idempotent: true,
        execute(_, { key }) {
          if (has('cannot undo')) throw new Rejected('Refunds are switched off.');
          once(has('refund ignores its key') ? {} : key, () => (state.balance += 100));
        },
      },
    }),
    ship: defineTool({
      description: 'Book a parcel.',
      input: order,
      execute(input, { key }) {
        state.parcels.push({ id: newId('P', ++made), ...input, reference: key });
        return { id: state.parcels.at(-1).id };
      },
      reconcile(_, { key }) {
        const parcel = state.parcels.find(({ reference }) => reference === key);
        if (has('always finds it')) return { status: 'found', output: { id: parcel?.id ?? 'P-9' } };
        if (has('finds the wrong output') && parcel) return { status: 'found', output: { id: 'P-0' } };
        if (!parcel || has('never finds it')) return { status: 'not_found', final: has('claims to be final') };
        return { status: 'found', output: { id: parcel.id } };
      },
      compensate: {
        repeatable: true,
        execute({ output }) {
          const id = has('undoes the wrong record') ? 'P-0' : output.id;
          state.parcels = state.parcels.filter((parcel) => parcel.id !== id);
        },
      },
    }),
    label: defineTool({
      description: 'Mark a parcel as ready.',
      input: z.object({ parcelId: z.string() }),
      repeatable: true,
      execute({ parcelId }) {
        if (!state.parcels.some(({ id }) => id === parcelId)) throw new Rejected('There is no such parcel.');
        state.status = has('appends') ? `${state.status}!` : 'ready';
      },
      compensate: { repeatable: true, execute: () => void (state.status = 'new') },
    }),
    reward: defineTool({
      description: 'Give loyalty points.',
      input: order,
      execute: () => void (state.points += 5),
      compensate: () => void (state.points -= 5),
    }),
    receipt: defineTool({
      description: 'Email a receipt.',
      input: order,
      effect: 'irreversible',
      execute: (input) => void state.mail.push(input.order),
    }),
    note: defineTool({
      description: 'Note something about a parcel.',
      input: z.object({ parcelId: z.string() }),
      effect: 'keep',
      execute({ parcelId }) {
        if (!state.parcels.some(({ id }) => id === parcelId)) throw new Rejected('There is no such parcel.');
        state.notes.push('fragile');
      },
    }),
  };
  const snapshot = () => ({ ...state, parcels: state.parcels.map((parcel) => parcel.order) });
  return { state, tools, snapshot };
}

export const checkout = defineSaga()(async ({ reserve, charge, ship, label, reward }, input) => {
  await reserve(input);
  await charge(input);
  await label({ parcelId: (await ship(input)).id });
  await reward(input);
});

export const input = { order: 'o-1' };

export const sagaScenario =
  (flaws, more = {}) =>
  () => {
    const { tools, snapshot } = newShop(flaws, more.newId);
    return { saga: more.saga ?? checkout, tools, input, snapshot, ...more.scenario };
  };

export const clerkModel = scriptedModel(({ turn, results }) => {
  if (results.some(({ status }) => status === 'error')) return { tool: 'abort', args: { reason: 'A call failed.' } };
  const label = { tool: 'label', args: { parcelId: results[2]?.result?.id } };
  const [reserve, charge, ship, reward] = ['reserve', 'charge', 'ship', 'reward'].map((tool) => ({
    tool,
    args: input,
  }));
  return [reserve, charge, ship, label, reward][turn] ?? 'Done.';
});

export const agentScenario = (flaws) => () => {
  const { tools, snapshot } = newShop(flaws);
  return { agent: defineAgent({ name: 'clerk', model: clerkModel, tools }), input: 'Order o-1.', snapshot };
};
