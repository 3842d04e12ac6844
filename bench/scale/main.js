import { Argument, program } from 'commander';
import { onStage } from '../stage.js';
import { TRIALS } from './trials.js';

const names = Object.keys(TRIALS);
program.name('npm run bench:scale --').addArgument(new Argument('[trials...]').choices(names).default(names, 'all'));

for (const name of program.parse().processedArgs[0]) {
  const result = await onStage({}, TRIALS[name]);
  console.log(name);
  for (const [what, value] of Object.entries(result)) console.log(`  ${what}: ${Number(value.toFixed(2))}`);
}
