import { defineAgent } from 'backstitch';
import { chooseModel } from './model.js';
import * as tools from './tools.js';

export const concierge = defineAgent({
  name: 'concierge',
  model: chooseModel().model,
  instructions:
    'Book what the traveller asks for: first the flight, then the hotel, then one charge for the total, then the ' +
    'receipt. If any part cannot be had, abort.',
  tools: { ...tools },
  verify({ ledger }) {
    const charged = ledger.steps.some(({ tool, state }) => tool === 'chargeCard' && state === 'applied');
    if (!charged) throw new Error('The trip has not been paid for.');
  },
});
