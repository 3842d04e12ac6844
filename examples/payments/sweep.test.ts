import { deepEqual } from 'node:assert/strict';
import { after, test } from 'node:test';
import { defineAgent } from 'backstitch';
import { scriptedModel, simulate, sweep } from 'backstitch/testing';
import type Stripe from 'stripe';
import { startMock } from './mock.js';
import { paymentTools } from './tools.js';

const mock = await startMock();
after(mock.stop);

let stripe: Stripe;
const billing = defineAgent({
  name: 'billing',
  model: 'anthropic/claude-sonnet-4.5',
  tools: paymentTools(() => stripe),
});

async function upgrade(card = 'tok_visa') {
  stripe = await mock.newAccount();
  const { id: customer } = await stripe.customers.create({ source: card, metadata: { plan: 'basic' } });
  const paid = await stripe.charges.create({ source: 'tok_visa', amount: 900, currency: 'eur' });
  const calls = [
    { tool: 'changePlan', args: { customer, plan: 'pro' } },
    { tool: 'chargeCard', args: { customer, cents: 2900, orderId: 'o-1' } },
    { tool: 'refundCharge', args: { charge: paid.id, cents: 450 } },
  ];
  return {
    agent: billing,
    model: scriptedModel([...calls, 'You are on the pro plan.']),
    input: 'Move me to the pro plan, and credit the rest of this month.',
    // With the ids in it, a sweep can match them from one account to the next.
    context: { customer, charge: paid.id },
    snapshot: async () => {
      const [{ data: charges }, { data: customers }] = await Promise.all([
        stripe.charges.list({ limit: 100 }),
        stripe.customers.list(),
      ]);
      const kept = charges.map(({ paid, amount, amount_refunded }) => (paid ? amount - amount_refunded : 0));
      return { plan: customers[0]?.metadata.plan, kept: kept.filter(Boolean).sort((a, b) => a - b) };
    },
  };
}

void test('an upgrade is all or nothing', async (t) => {
  const { single, pairs, random } = await sweep(upgrade, { pairs: 40, random: 20 });
  t.diagnostic(`${single} single faults, ${pairs} pairs and ${random} random runs`);
});

void test('a declined card leaves the customer on the old plan', async () => {
  const { snapshot, ...scenario } = await upgrade('tok_chargeCustomerFail');
  const { outcome, steps } = await simulate(scenario);
  deepEqual([outcome?.status, steps[1]?.problem?.code], ['rolled_back', 'generic_decline']);
  deepEqual(await snapshot(), { plan: 'basic', kept: [900] });
});
