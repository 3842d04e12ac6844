import { SAGA } from '../core/saga-definition.js';
import { WorkflowLocal } from './workflow-local.js';

/** Of the user's workflow file, which each run evaluates afresh. */
const exported = new WorkflowLocal<object>();

export function setExports(theirs: object): void {
  exported.value = theirs;
}

export const exportNamed = (name: string): unknown => (exported.value as Record<string, unknown> | undefined)?.[name];

export const exportedSagas = (): string[] =>
  Object.keys(exported.value ?? {}).filter((name) => SAGA in Object(exportNamed(name)));
