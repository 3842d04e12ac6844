import murmur from 'imurmurhash';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { mersenne } from 'pure-rand/generator/mersenne';

/** Random choices, seeded by a number or by text. */
export function diceFor(seed) {
  const generator = mersenne(murmur(`${seed}`).result());
  const between = (least, most) => uniformInt(generator, least, most);
  return {
    between,
    chance: (share) => between(0, 9999) < share * 10_000,
    pick: (items) => items[between(0, items.length - 1)],
  };
}
