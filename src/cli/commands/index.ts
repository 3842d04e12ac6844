export { printCase as case } from './case.js';
export { approve, deny, resolve } from './decide.js';
export { exportTrails as export } from './export.js';
export { list } from './list.js';
export { rollback } from './rollback.js';
export { setup } from './setup.js';
export { cancel, run, show } from './task.js';
export { watch } from './watch.js';
