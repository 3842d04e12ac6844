// CommonJS gets the same modules as ESM, through Node's `require` of them, so that a process never holds two copies.
import { readFileSync, writeFileSync } from 'node:fs';

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
for (const { require: file } of Object.values(exports).filter((entry) => entry.require)) {
  writeFileSync(file, "module.exports = require('./index.js');\n");
  writeFileSync(
    file.replace(/\.cjs$/, '.d.cts'),
    "// @ts-ignore -- older settings of `module` do not know that Node can require ESM\nexport * from './index.js';\n",
  );
}
