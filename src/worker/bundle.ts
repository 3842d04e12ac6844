import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, type Logger, type WorkflowBundle } from '@temporalio/worker';
import { DefinitionError } from '../activities/errors.js';

const ownModule = (name: string) => fileURLToPath(new URL(`../workflows/${name}.js`, import.meta.url));

/** Bundles the workflow of the agents together with the user's workflow file, if there is one. */
export async function bundleWorkflows(workflows: string | URL | undefined, logger: Logger): Promise<WorkflowBundle> {
  const alias = workflows === undefined ? {} : { [ownModule('user-workflows')]: findWorkflowFile(workflows) };
  return bundleWorkflowCode({
    workflowsPath: ownModule('bundle-entry'),
    workflowInterceptorModules: [ownModule('interceptors')],
    logger,
    webpackConfigHook: (config) => ({
      ...config,
      resolve: { ...config.resolve, alias: { ...config.resolve?.alias, ...alias } },
    }),
  });
}

/** Like an import, `./workflows.js` also finds `./workflows.ts`, so that one path serves before and after a build. */
function findWorkflowFile(location: string | URL): string {
  const path = String(location).startsWith('file:') ? fileURLToPath(location) : resolve(String(location));
  const found = [path, path.replace(/\.js$/, '.ts')].find((candidate) => existsSync(candidate));
  if (!found) throw new DefinitionError(`There is no workflow file at ${path}.`);
  return found;
}
