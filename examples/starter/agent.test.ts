import { test } from 'node:test';
import { sweep } from 'backstitch/testing';
import { payments, scripted, shop, stockMoves } from './agent.js';

const total = (entries: Map<string, number>) => [...entries.values()].reduce((sum, each) => sum + each, 0);

// Tries each fault at each step, in memory, and fails if the snapshot ever contradicts the task's outcome.
void test('an order is all or nothing', async () => {
  await sweep(() => {
    stockMoves.clear();
    payments.clear();
    return {
      agent: shop,
      model: scripted,
      input: 'Two teapots, please',
      snapshot: () => ({ stock: total(stockMoves), paid: total(payments) }),
    };
  });
});
