import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { register as registerCommonJs } from 'tsx/cjs/api';
import { register } from 'tsx/esm/api';
import { isRecord } from '../core/values.js';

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
