import { diceFor } from '../support/dice.js';

/** The time limit of one request, for both contenders. */
export const TIMEOUT = 3000;
export const LONGEST_DELAY = 6000;
export const LONGEST_FREEZE = 12_000;

/** A request can wait in a frozen worker and then at the target. The guarantees rest on this being longer than both. */
export const SETTLING_TIME = LONGEST_FREEZE + LONGEST_DELAY;

/** Each round starts some tasks, and ends with a blow to a process while they are at work. */
export const ROUND = 7000;

/** What one task is to do: two to five writes, and then give up, or commit with or without an email. */
export function planOf(seed, index) {
  const dice = diceFor(`${seed} task ${index}`);
  const writes = Array.from({ length: dice.between(2, 5) }, (_, at) => {
    const sort = dice.pick(['keyed', 'keyed', 'lookedUp', 'lookedUp', 'blind']);
    return { sort, name: `${sort}${at + 1}` };
  });
  return {
    id: `task-${index}`,
    agent: index % 2 === 1,
    work: { writes, givesUp: dice.chance(0.25), email: dice.chance(0.3) },
    headStart: dice.between(200, 3000),
    cancelAfter: dice.chance(0.15) ? dice.between(0, 1500) : undefined,
  };
}

export const namesIn = ({ writes, email }) => [...writes.map(({ name }) => name), ...(email ? ['email'] : [])];
