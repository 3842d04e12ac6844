import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  bundleWorkflowCode,
  DefaultLogger,
  type BundleOptions,
  type WorkflowBundle,
  type WorkflowBundleOption,
} from '@temporalio/worker';
import { DefinitionError } from '../activities/errors.js';

type WebpackConfig = Parameters<NonNullable<BundleOptions['webpackConfigHook']>>[0];
type Plugin = Extract<NonNullable<WebpackConfig['plugins']>[number], (...args: never[]) => void>;

const ownModule = (name: string) => fileURLToPath(new URL(`../workflows/${name}.js`, import.meta.url));

const ENTRY = ownModule('bundle-entry');
const INTERCEPTORS = ownModule('interceptors');

/** An export of the entry, and so a name that no minifier changes. */
const BUNDLE_MARK = '__backstitchBundle';

/** Exports nothing. */
export const NO_WORKFLOWS = ownModule('user-workflows');

/** The names that must not be exports of the workflow file, and those that must. */
interface Names {
  agents?: string[];
  sagas?: string[];
}

/** Adds Backstitch's workflows and interceptors to the user's. */
export function withOwnWorkflows(options: BundleOptions, names: Names = {}): BundleOptions {
  const { workflowsPath, workflowInterceptorModules = [], webpackConfigHook = (config) => config } = options;
  if (workflowInterceptorModules.includes(INTERCEPTORS)) return options;
  return {
    ...options,
    workflowInterceptorModules: [...workflowInterceptorModules, INTERCEPTORS],
    preloadModules: [...(options.preloadModules ?? []), ownModule('shared-modules')],
    webpackConfigHook: (config) =>
      webpackConfigHook({
        ...config,
        plugins: [...(config.plugins ?? []), wrapWorkflowFile(workflowsPath, config.entry), checkExports(names)],
        optimization: { ...config.optimization, providedExports: true },
      }),
  };
}

/** Temporal's generated entry stays beside the user's file, so that whatever else it imports resolves as before. */
const wrapWorkflowFile =
  (workflowsPath: string, generated: WebpackConfig['entry']): Plugin =>
  (compiler) =>
    compiler.hooks.normalModuleFactory.tap('backstitch', (factory) =>
      factory.hooks.beforeResolve.tap('backstitch', (wanted) => {
        const { request, contextInfo } = wanted;
        if (request === workflowsPath && [generated].flat().includes(contextInfo.issuer)) wanted.request = ENTRY;
        else if (request === './user-workflows.js' && contextInfo.issuer === ENTRY) wanted.request = workflowsPath;
        // Two copies of the SDK break a bundle. Installed as a link to a folder, Backstitch has its own, and the project may have none.
        else if (/^@temporalio\/(workflow|common)(\/|$)/.test(request)) wanted.context = dirname(ENTRY);
      }),
    );

const checkExports =
  ({ agents = [], sagas = [] }: Names): Plugin =>
  (compiler) =>
    compiler.hooks.afterCompile.tap('backstitch', ({ modules, moduleGraph }) => {
      const module = [...modules].find((each) => each.nameForCondition() === ENTRY);
      const exported = module && moduleGraph.getProvidedExports(module);
      const clash = Array.isArray(exported) && agents.find((name) => name !== 'default' && exported.includes(name));
      const missing = Array.isArray(exported) && sagas.find((name) => !exported.includes(name));
      if (missing)
        throw new DefinitionError(
          `Saga "${missing}" is a tool of an agent, so the worker's workflow file has to export it.`,
        );
      if (clash)
        throw new DefinitionError(`Agent "${clash}" has the name of an export of the workflow file. Rename one.`);
    });

/** Temporal's `bundleWorkflowCode`, with Backstitch's workflows added to those of the file, if there is one. */
export async function bundleWorkflows(
  workflows: string | URL = NO_WORKFLOWS,
  options: Omit<BundleOptions, 'workflowsPath'> = {},
): Promise<WorkflowBundle> {
  const workflowsPath = findWorkflowFile(workflows);
  return bundleWorkflowCode(withOwnWorkflows({ logger: new DefaultLogger('WARN'), ...options, workflowsPath }));
}

/** Like an import, `./workflows.js` also finds `./workflows.ts`, so that one path serves before and after a build. */
export function findWorkflowFile(location: string | URL): string {
  const path = String(location).startsWith('file:') ? fileURLToPath(location) : resolve(String(location));
  const found = [path, path.replace(/\.js$/, '.ts')].find((candidate) => existsSync(candidate));
  if (!found) throw new DefinitionError(`There is no workflow file at ${path}.`);
  return found;
}

/** With any other bundle a worker would start, and every task on it would wait for ever. */
export async function checkBundle(bundle: WorkflowBundleOption): Promise<void> {
  const code = 'code' in bundle ? bundle.code : await readFile(bundle.codePath, 'utf8');
  if (code.includes(BUNDLE_MARK)) return;
  throw new DefinitionError(
    'The workflow bundle was built without Backstitch. Give `bundleWorkflowCode` the option `plugins: [new BackstitchPlugin()]`.',
  );
}
