// These and all that they import are evaluated once for all of a worker's workflows, and their exports are frozen. So
// no module of the sandbox may keep state, other than in a `WorkflowLocal` or under a key that belongs to one workflow,
// and none may export a regular expression with the flag g.
import './index.js';
import './interceptors.js';
