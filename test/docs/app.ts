// The module that the samples take their agents and sagas from.
import { defineAgent } from 'backstitch';
import { defineSaga } from 'backstitch/workflow';
import { tools } from './tools.js';

export const concierge = defineAgent({ name: 'concierge', model: 'a/b', tools });
export const checkout = defineSaga<typeof tools>()(
  async ({ chargeCard }, order: { orderId: string; cents: number }) => (await chargeCard(order)).id,
);
