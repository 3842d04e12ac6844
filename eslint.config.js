import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** The folders that each folder of src/ may import. */
const LAYERS = {
  core: [],
  protocol: ['core'],
  workflows: ['core', 'protocol'],
  activities: ['core', 'protocol'],
  client: ['core', 'protocol'],
  worker: ['core', 'protocol', 'activities', 'client'],
  testing: ['core', 'activities'],
  cli: ['core', 'protocol', 'activities', 'client', 'worker', 'testing'],
};

/** The only packages that these may import, since they run in the workflow sandbox. */
const PACKAGES = {
  core: ['devalue', 'imurmurhash', 'ms', 'safe-stable-stringify', 'uuid'],
  workflows: ['@temporalio/workflow', '@temporalio/workflow/internal'],
};

const restrictImports = (files, patterns) => ({ files, rules: { 'no-restricted-imports': ['error', { patterns }] } });

const layerRules = Object.entries(LAYERS).flatMap(([layer, allowed]) =>
  [1, 2].map((depth) =>
    restrictImports(
      [`src/${layer}/${'*/'.repeat(depth - 1)}*.ts`],
      [
        {
          regex: `^(\\.\\./){${depth}}(?!(${allowed.join('|')})/)`,
          message: `${layer}/ may import: ${allowed.join(', ') || 'itself'}.`,
        },
        ...(layer in PACKAGES
          ? [{ regex: `^(?!\\.|(${PACKAGES[layer].join('|')})$)`, message: `${layer}/ runs in the sandbox.` }]
          : []),
      ],
    ),
  ),
);

export default defineConfig(
  { ignores: ['dist', '.backstitch'] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.ts', 'examples/**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  layerRules,
  restrictImports(['examples/**', 'bench/**'], [{ regex: '/(src|dist)/', message: 'Use the public entry points.' }]),
);
