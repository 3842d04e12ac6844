// npm run simulate -- [--tasks N] [--seed FIRST]
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { simulateSeeds } from './many-tasks.js';

const { values } = parseArgs({ options: { tasks: { type: 'string' }, seed: { type: 'string' } } });
const { tasks, seed } = z
  .object({ tasks: z.coerce.number().int().min(1).default(100_000), seed: z.coerce.number().int().default(1) })
  .parse(values);

const { totals, seen, failures } = await simulateSeeds(seed, tasks);
console.table(seen);
for (const failure of failures) {
  console.dir(failure, { depth: 6 });
  console.log(`To run it again: npm run simulate -- --seed ${failure.seed} --tasks 1`);
}
console.log(JSON.stringify(totals));
process.exitCode = failures.length > 0 ? 1 : 0;
