// Evaluated once for all of a worker's workflows, and their exports frozen. So no module in core/ or protocol/ may keep
// state, other than in a WeakMap whose keys belong to one workflow, or export a regular expression with the flag g.
import '../core/agent/desk.js';
import '../core/agent/request.js';
import '../core/letters.js';
import '../core/task-state.js';
import '../core/takeover.js';
import '../protocol/fold.js';
import '../protocol/instructions.js';
import '../protocol/locks.js';
import '../protocol/markdown.js';
import '../protocol/names.js';
import '../protocol/search.js';
