import { fallbackBeside } from './dispatch.js';
import * as exported from './user-workflows.js';

export * from './user-workflows.js';

// Temporal runs the default export for any workflow type that has no export of its own.
export default fallbackBeside(exported);

/** What a worker looks for in a bundle that was built ahead of time. */
export const __backstitchBundle = true;
