import { expect, test } from '@jest/globals';
import { audit } from '../support/audit.js';
import { simulateSeeds } from './many-tasks.js';

test('3,000 random tasks under random faults end true to their targets', async () => {
  const { totals, failures, seen } = await simulateSeeds(1, 3000);
  expect(failures).toEqual([]);
  expect(totals).toMatchObject({ tasks: 3000, duplicates: 0, orphans: 0, falseOutcomes: 0, unfinished: 0 });
  // Three outcomes, six kinds of question and sixteen of fault, none of them rare.
  expect(Object.values(seen).filter((count) => count >= 20)).toHaveLength(25);
}, 300_000);

test.each([
  [['+a', '+b', '-b'], ['a'], [0, 0, 0]],
  [['+a', '+a'], ['a'], [1, 0, 0]],
  [['+a', '-a', '-a'], [], [1, 0, 0]],
  [['+a', '+a', '-a'], [], [1, 1, 1]],
  [['-a', '+a'], [], [1, 1, 1]],
  [['+a', '-a'], ['a'], [0, 0, 1]],
])(
  'the audit of %j, said to leave %j, counts duplicates, orphans and false outcomes as %j',
  (effects, claimed, due) => {
    const { duplicates, orphans, falseOutcomes } = audit(effects, claimed);
    expect([duplicates, orphans, falseOutcomes]).toEqual(due);
  },
);
