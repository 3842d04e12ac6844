import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { diceFor } from '../support/dice.js';
import { Target } from '../support/target.js';
import { LONGEST_DELAY } from './plan.js';

/** Out of a hundred requests. */
const FAULTS = Object.entries({ unavailable: 3, requestDropped: 2, replyDropped: 3, late: 3, replyLate: 2, none: 87 });
const DECK = FAULTS.flatMap(([name, count]) => Array(count).fill(name));

/**
 * The HTTP targets: `keyed` deduplicates on the key, `lookedUp` only answers a look-up, and `blind` and `email` do
 * neither. The n-th request for an operation of a task meets the same fault whoever sends it.
 */
export async function startTargets(seed) {
  const targets = new Map();
  const counts = new Map();
  const targetOf = (task) => targets.get(task) ?? targets.set(task, new Target()).get(task);
  let inFlight = 0;

  async function serve(request, response) {
    const { task, operation, lookUp } = await json(request);
    const call = { key: typeof lookUp === 'string' ? lookUp : request.headers['idempotency-key'] };
    const label = `${seed} ${task} ${lookUp ? '?' : ''}${operation}`;
    const count = counts.set(label, (counts.get(label) ?? 0) + 1).get(label);
    const dice = diceFor(`${label} ${count}`);
    const fault = dice.pick(DECK);
    // One write in fifty is refused every time, and one compensation in fifty the first time.
    const refused = !lookUp && diceFor(label).chance(0.02) && (operation[0] === '+' || count === 1);
    const reply = (status, body, headers) => response.writeHead(status, headers).end(JSON.stringify(body));

    if (fault === 'unavailable') return reply(503, {}, { 'retry-after': '0' });
    if (fault === 'requestDropped') return response.destroy();
    await sleep(fault === 'late' ? dice.between(500, LONGEST_DELAY) : dice.between(10, 100));
    if (refused) return reply(402, { message: 'The target said no.' });
    const target = targetOf(task);
    const deduplicates = operation.includes('keyed');
    const result = await (lookUp ? target.lookUp(operation, call) : target.write(operation, call, { deduplicates }));
    if (fault === 'replyDropped') return response.destroy();
    await sleep(fault === 'replyLate' ? dice.between(500, LONGEST_DELAY) : dice.between(10, 100));
    return reply(200, result);
  }

  const server = createServer((request, response) => {
    inFlight++;
    serve(request, response)
      .catch(() => response.destroy())
      .finally(() => inFlight--);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    effectsOf: (task) => targetOf(task).effects,
    /** Lets the delayed requests land first. */
    async stop() {
      server.close().closeAllConnections();
      while (inFlight > 0) await sleep(100);
    },
  };
}
