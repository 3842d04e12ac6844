import { defineAgent, defineTool, Rejected } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';

// These stand in for your own systems. Each takes an idempotency key once, however often it is sent.
export const stockMoves = new Map<string, number>();
export const payments = new Map<string, number>();

const reserveStock = defineTool({
  description: 'Set teapots aside for the order.',
  input: z.object({ count: z.number().int().positive() }),
  idempotent: true,
  execute({ count }, { key }) {
    stockMoves.set(key, -count);
  },
  compensate: {
    idempotent: true,
    execute: ({ input }, { key }) => stockMoves.set(key, input.count),
  },
});

const chargeCard = defineTool({
  description: 'Charge the card on file.',
  input: z.object({ cents: z.number().int().positive() }),
  idempotent: true,
  execute({ cents }, { key }) {
    // `Rejected` says that nothing happened. After any other error, Backstitch finds out whether the write landed.
    if (cents > 10_000) throw new Rejected('The card was declined.', { code: 'card_declined' });
    payments.set(key, cents);
    return { paymentId: key };
  },
  compensate: {
    idempotent: true,
    execute: ({ input }, { key }) => payments.set(key, -input.cents),
  },
});

/** It needs no API key. It orders ten teapots if the request says "ten", which the card cannot pay for, and else two. */
export const scripted = scriptedModel(({ input, results, turn }) => {
  if (results.some(({ status }) => status === 'error')) return { tool: 'abort', args: { reason: 'A step failed.' } };
  const count = /\b(ten|10)\b/i.test(input) ? 10 : 2;
  const calls = [
    { tool: 'reserveStock', args: { count } },
    { tool: 'chargeCard', args: { cents: count * 2100 } },
  ];
  return calls[turn] ?? `Your ${count} teapots are on their way.`;
});

export const shop = defineAgent({
  name: 'shop',
  model: scripted, // Any AI SDK model goes here.
  instructions: 'Take orders for teapots, at 21.00 each. Reserve them, and then charge the card.',
  tools: { reserveStock, chargeCard },
});
