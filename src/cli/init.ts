import { constants, existsSync } from 'node:fs';
import { copyFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { shellWord } from '../protocol/instructions.js';

const FILES = ['agent.ts', 'agent.test.ts'];

export async function init(folder = '.'): Promise<void> {
  const taken = FILES.map((file) => join(folder, file)).filter(existsSync);
  if (taken.length > 0) throw new Error(`Nothing was written, to keep ${taken.join(' and ')}. Name another folder.`);
  await mkdir(folder, { recursive: true });
  for (const file of FILES) {
    await copyFile(
      new URL(`../../examples/starter/${file}`, import.meta.url),
      join(folder, file),
      constants.COPYFILE_EXCL,
    );
  }
  const [agent, test] = FILES.map((file) => shellWord(join(folder, file)));
  console.log(`Wrote ${agent} and ${test}.

Sweep it with faults:    npx tsx --test ${test}
Start a worker:          npx backstitch dev ${agent}
And in another terminal: npx backstitch run shop 'Two teapots, please'
To see a rollback:       npx backstitch run shop 'Ten teapots, please'`);
}
