// npm run chaos -- [--tasks N] [--seed N] [--alone] [--json]
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { backstitch } from './backstitch/contender.js';
import { runContender } from './contest.js';
import { handWritten } from './hand-written/contender.js';

const [text, flag] = [{ type: 'string' }, { type: 'boolean' }];
const { values } = parseArgs({ options: { tasks: text, seed: text, alone: flag, json: flag } });
const options = z
  .looseObject({ tasks: z.coerce.number().int().min(1).default(1000), seed: z.coerce.number().int().default(1) })
  .parse(values);

// The exit handlers end the server and the workers.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

const results = {};
for (const contender of options.alone ? [backstitch] : [backstitch, handWritten]) {
  console.log(`${contender.name}: running ${options.tasks} tasks under the faults of seed ${options.seed}.`);
  const { findings } = (results[contender.name] = await runContender(contender, options));
  for (const finding of findings.slice(0, 10)) console.log(`  ${finding}`);
  if (findings.length > 10) console.log(`  and ${findings.length - 10} more`);
}

const table = {};
for (const [name, { totals, endings, blows }] of Object.entries(results)) {
  for (const [row, count] of Object.entries({ ...totals, ...endings, ...blows }))
    table[row] = { ...table[row], [name]: count };
}
console.table(table);
const { totals, findings } = results[backstitch.name];
if (options.json) console.log(JSON.stringify(totals));
process.exitCode = findings.length > 0 ? 1 : 0;
