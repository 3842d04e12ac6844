import { defineAgent, defineTool, httpRequest, Rejected, type Call, type Token } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';
import type { Order } from './shop.js';
import { caller, SHOP_KEYS } from './tenants.js';

export function supportAgent(shopUrl: string, onToken: (token: Token) => void) {
  /** The tenant and the customer come from the context, so no words in a chat can reach another's order. */
  async function order(orderId: string, call: Call, change?: object) {
    const { tenant, customer } = caller.parse(call.context);
    const key = SHOP_KEYS.get(tenant);
    if (!key) throw new Rejected('The tenant has no key for the shop.');
    const headers = { authorization: `Bearer ${key}` };
    const response = await httpRequest(call, `${shopUrl}/${encodeURIComponent(customer)}/${orderId}`, {
      headers,
      json: change,
    });
    return (await response.json()) as Order;
  }
  const orderId = z.string().regex(/^o-\d+$/);

  const getOrder = defineTool({
    description: "Look one of the customer's orders up.",
    input: z.object({ orderId }),
    effect: 'read',
    execute: ({ orderId }, call) => order(orderId, call),
  });
  const changeAddress = defineTool({
    description: 'Change where an order is sent.',
    input: z.object({ orderId, address: z.string().min(1) }),
    idempotent: true,
    capture: async ({ orderId }, call) => (await order(orderId, call)).address,
    execute: ({ orderId, address }, call) => order(orderId, call, { address }),
    compensate: {
      idempotent: true,
      execute: ({ input, before }, call) => order(input.orderId, call, { address: before }),
    },
  });
  const refund = defineTool({
    description: 'Pay back part or all of an order.',
    input: z.object({ orderId, cents: z.number().int().positive() }),
    effect: 'irreversible',
    idempotent: true,
    approval: true,
    execute: ({ orderId, cents }, call) => order(orderId, call, { refund: cents }),
  });

  return defineAgent({
    name: 'support',
    model, // Any AI SDK model goes here.
    instructions: (context) => `You help the customers of ${caller.parse(context).tenant} with their orders.`,
    tools: { getOrder, changeAddress, refund },
    confirmWrites: true,
    onToken,
  });
}

/** It knows "send o-1 to 2 New Street", "refund 50 for o-1", and both in one message. */
const model = scriptedModel(({ prompt, messages, results }) => {
  const text = messages.at(-1) ?? '';
  const last = prompt.at(-1);
  // Anything but the customer's own words is a result or a notice.
  const isNew = last?.role === 'user' && last.content.some((part) => part.type === 'text' && part.text === text);
  if (!isNew) {
    const failed = last?.role === 'user' || results.at(-1)?.status === 'error';
    return failed ? { tool: 'abort', args: { reason: 'It did not go through.' } } : 'Thank you for your request.';
  }
  const [orderId] = /o-\d+/.exec(text) ?? [];
  const [, address] = /send o-\d+ to ([^,]+)/i.exec(text) ?? [];
  const [, amount] = /refund (\d+)/i.exec(text) ?? [];
  const calls = [
    ...(address ? [{ tool: 'changeAddress', args: { orderId, address } }] : []),
    ...(amount ? [{ tool: 'refund', args: { orderId, cents: Number(amount) * 100 } }] : []),
  ];
  return calls.length > 0 ? calls : 'I can change where an order is sent, or refund it.';
});
