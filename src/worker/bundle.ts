import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  bundleWorkflowCode,
  DefaultLogger,
  type BundleOptions,
  type Logger,
  type WorkflowBundle,
} from '@temporalio/worker';
import { DefinitionError } from '../activities/errors.js';

type WebpackConfig = Parameters<NonNullable<BundleOptions['webpackConfigHook']>>[0];
type Plugin = Extract<NonNullable<WebpackConfig['plugins']>[number], (...args: never[]) => void>;

const ownModule = (name: string) => fileURLToPath(new URL(`../workflows/${name}.js`, import.meta.url));

/** Bundles the workflow of the agents together with the user's workflow file, if there is one. */
export async function bundleWorkflows(
  workflows?: string | URL,
  {
    logger = new DefaultLogger('WARN'),
    agents = [],
  }: { logger?: Logger; /** Checked for a clash with an export. */ agents?: string[] } = {},
): Promise<WorkflowBundle> {
  const entry = ownModule('bundle-entry');
  const alias = workflows === undefined ? {} : { [ownModule('user-workflows')]: findWorkflowFile(workflows) };
  let exported: string[] = [];
  const listExports: Plugin = (compiler) =>
    compiler.hooks.afterCompile.tap('backstitch', ({ modules, moduleGraph }) => {
      const module = [...modules].find((each) => each.nameForCondition() === entry);
      const names = module && moduleGraph.getProvidedExports(module);
      if (Array.isArray(names)) exported = names;
    });

  const bundle = await bundleWorkflowCode({
    workflowsPath: entry,
    workflowInterceptorModules: [ownModule('interceptors')],
    logger,
    webpackConfigHook: (config) => ({
      ...config,
      plugins: [...(config.plugins ?? []), listExports],
      optimization: { ...config.optimization, providedExports: true },
      resolve: { ...config.resolve, alias: { ...config.resolve?.alias, ...alias } },
    }),
  });
  const shadowed = agents.find((name) => name !== 'default' && exported.includes(name));
  if (shadowed)
    throw new DefinitionError(`Agent "${shadowed}" has the name of an export of the workflow file. Rename one.`);
  return bundle;
}

/** Like an import, `./workflows.js` also finds `./workflows.ts`, so that one path serves before and after a build. */
function findWorkflowFile(location: string | URL): string {
  const path = String(location).startsWith('file:') ? fileURLToPath(location) : resolve(String(location));
  const found = [path, path.replace(/\.js$/, '.ts')].find((candidate) => existsSync(candidate));
  if (!found) throw new DefinitionError(`There is no workflow file at ${path}.`);
  return found;
}
