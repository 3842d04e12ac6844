import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { execute } from '../support/cli.js';

const pages = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const textOf = (page) => readFileSync(page, 'utf8');

test('every TypeScript sample compiles', async () => {
  const { out, errors, code } = await execute(process.execPath, ['test/docs/compile.js', ...pages]);
  expect([out + errors, code]).toEqual([expect.stringMatching(/^\d\d+ samples\n$/), 0]);
  const languages = pages.flatMap((page) =>
    [...textOf(page).matchAll(/^ *```(\w+)/gm)].map(([, language]) => language),
  );
  expect(languages.filter((language) => /^(js|javascript|typescript|tsx)$/.test(language))).toEqual([]);
});

const anchorsIn = (page) =>
  [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a file, and to a heading in it', () => {
  const broken = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? resolve(join(dirname(page), file)) : page;
      return existsSync(target) && (!anchor || anchorsIn(target).includes(anchor)) ? [] : [`${page} ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});
