import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { retryDelay } from '../../src/core/policy.js';
import { nextMove } from '../../src/core/settling.js';
import { advance, newDelivery } from '../../src/core/step.js';
import { Ledgers } from '../../src/protocol/fold.js';

const base = { timeout: 30, settlingTime: 30, attempts: 4, initialDelay: 10, maxDelay: 40 };
const newStep = (forward) => ({
  step: 1,
  tool: 'book',
  policy: { effect: 'write', forward },
  state: 'pending',
  delivery: newDelivery(),
});

const policies = fc.record(
  { keyRetention: fc.constantFrom(100, 1e6), reconcile: fc.constant(true) },
  { requiredKeys: [] },
);
const events = fc.array(
  fc.record({
    fault: fc.constantFrom('none', 'rejected', 'unavailable', 'request lost', 'reply lost', 'lands late'),
    wanted: fc.boolean(),
    jitter: fc.double({ min: 0, max: 1, noNaN: true }),
  }),
  { minLength: 1, maxLength: 12 },
);

test('under any faults a write lands at most once, is never called failed if it may land, and is settled in bounded moves', () => {
  fc.assert(
    fc.property(policies, events, (policy, schedule) => {
      const settling = { ...base, ...policy };
      const step = newStep(settling);
      const landings = [];
      let now = 0;
      const land = (at) => {
        if (!landings.some((earlier) => at - earlier < (policy.keyRetention ?? -Infinity))) landings.push(at);
      };

      for (let moves = 0; step.state !== 'applied'; moves++) {
        expect(moves).toBeLessThan(40);
        const { fault, wanted, jitter } = schedule[moves % schedule.length];
        const { action, delay } = nextMove(step.delivery, settling, { now, jitter, wanted, hasRoom: true });
        now += delay;
        if (action === 'give up') return expect(landings).toEqual([]);
        if (action === 'escalate') return expect(landings.filter((at) => at <= now)).toEqual(landings);

        advance(step, { type: 'sent', step: 1, at: now, lookUp: action === 'look up' || undefined });
        let answer = { kind: 'unknown', problem: { kind: 'error' }, limitAt: now + base.timeout };
        if (fault === 'rejected' || fault === 'unavailable') answer = { kind: 'refused', problem: { kind: fault } };
        else if (action === 'look up') {
          if (fault !== 'request lost') answer = { kind: landings.some((at) => at <= now) ? 'returned' : 'absent' };
        } else if (fault !== 'request lost') {
          land(fault === 'lands late' ? now + base.timeout + (policy.keyRetention ? 0 : base.settlingTime) - 1 : now);
          if (fault === 'none') answer = { kind: 'returned' };
        }
        advance(step, { type: 'answered', step: 1, answer });
        expect(landings.length).toBeLessThanOrEqual(1);
      }
      expect(landings).toHaveLength(1);
    }),
    { seed: 20270102, numRuns: 3000 },
  );
});

test('waits double up to their bound, with jitter, and are never shorter than retryAfter', () => {
  const retry = { attempts: 6, initialDelay: 1000, maxDelay: 5000 };
  const delays = (jitter) => [1, 2, 3, 4, 5, 6].map((tries) => retryDelay(retry, tries, jitter));
  expect(delays(1)).toEqual([1000, 2000, 4000, 5000, 5000, undefined]);
  expect(delays(0)).toEqual([500, 1000, 2000, 2500, 2500, undefined]);
  expect(retryDelay(retry, 1, 0, 60_000)).toBe(60_000);
  expect(retryDelay(retry, 1, 0, 2 * 3600_000)).toBeUndefined();
});

test('with no room left in history, a failed attempt is not retried automatically', () => {
  const delivery = { ...newDelivery(), tries: 1, problem: { kind: 'unavailable' } };
  const move = (hasRoom) => nextMove(delivery, base, { now: 0, jitter: 0, wanted: true, hasRoom }).action;
  expect([move(true), move(false)]).toEqual(['send', 'give up']);
});

test('the ledger refuses to undo a write that did not land, and to read a later format', () => {
  expect(() => advance(newStep(base), { type: 'undoing', step: 1 })).toThrow('"undoing" cannot follow "pending"');
  expect(() => new Ledgers().read({ backstitch: 2, task: 1 })).toThrow('stored in format 2');
});
