// Type-checks the samples in the given pages, each as a module in this folder. given.ts has the names that they take for granted.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import ts from 'typescript';

const samples = new Map(
  process.argv.slice(2).flatMap((page) => {
    const text = readFileSync(page, 'utf8');
    return [...text.matchAll(/```ts\n([^]*?)```/g)].map(({ 1: code, index }) => {
      const linesAbove = text.slice(0, index).split('\n').length;
      return [
        resolve('test/docs', `${page.replace('docs/', '')}-${linesAbove}.ts`),
        `${'\n'.repeat(linesAbove)}${code}export {};`,
      ];
    });
  }),
);

const { options } = ts.parseJsonConfigFileContent(JSON.parse(readFileSync('tsconfig.json', 'utf8')), ts.sys, '.');
const host = ts.createCompilerHost(options);
host.readFile = (file) => samples.get(file) ?? ts.sys.readFile(file);

// One that declares the context would change it for all the others.
const alone = [...samples.keys()].filter((file) => samples.get(file).includes('declare module'));
const together = [resolve('test/docs/given.ts'), ...[...samples.keys()].filter((file) => !alone.includes(file))];
for (const files of [together, ...alone.map((file) => [file, resolve('dist/activities/index.d.ts')])]) {
  const diagnostics = ts.getPreEmitDiagnostics(ts.createProgram(files, options, host));
  process.stdout.write(ts.formatDiagnostics(diagnostics, host));
  if (diagnostics.length > 0) process.exitCode = 1;
}
console.log(`${samples.size} samples`);
