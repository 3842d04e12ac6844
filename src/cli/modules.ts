import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { register as registerCommonJs } from 'tsx/cjs/api';
import { register } from 'tsx/esm/api';
import { isRecord } from '../core/values.js';
import type { WorkerOptions } from '../worker/index.js';

register();
registerCommonJs();

/** The exports of a user's TypeScript or JavaScript module. */
export async function importModule(file: string): Promise<Record<string, unknown>> {
  const path = resolve(file);
  if (!existsSync(path)) throw new Error(`There is no module at ${path}.`);
  const loaded = (await import(pathToFileURL(path).href)) as Record<string, unknown>;
  // TypeScript that was compiled to CommonJS.
  return isRecord(loaded.default) && loaded.default.__esModule ? loaded.default : loaded;
}

/** The module's agents and `tools`, and whatever else its default export has of `createWorker`'s options. */
export async function workerOptionsIn(file: string): Promise<WorkerOptions> {
  const exports = await importModule(file);
  const isAgent = (value: unknown) => isRecord(value) && 'model' in value && 'name' in value;
  const agents = [...new Set(Object.values(exports).filter(isAgent))];
  return {
    agents,
    tools: exports.tools,
    ...(isAgent(exports.default) ? {} : (exports.default as object)),
  } as WorkerOptions;
}
