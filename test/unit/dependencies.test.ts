import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import typescript from 'typescript';

test('the package declares exactly the packages that it imports', () => {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const imported = readdirSync('src', { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => typescript.preProcessFile(readFileSync(`src/${file}`, 'utf8')).importedFiles)
    .flatMap(({ fileName }) => /^(?!\.|node:)(@[^/]+\/)?[^/]+/.exec(fileName)?.[0] ?? []);
  expect([...new Set(imported)].sort()).toEqual(Object.keys({ ...dependencies, ...peerDependencies }).sort());
});
