export * from './user-workflows.js';
// Temporal runs the default export for any workflow type that has no export of its own.
export { agentWorkflow as default } from './agent-workflow.js';
