export type { Duration } from '../core/duration.js';
export type { Effect } from '../core/policy.js';
export type { Queued } from '../core/transcript.js';
export type { Context, Stored } from '../core/types.js';
export { ResultLost } from '../core/values.js';
export type { StepView } from '../core/view.js';
export {
  defineAgent,
  type Agent,
  type AgentDefinition,
  type OutcomeEvent,
  type ProposedCall,
  type Token,
  type Verdict,
  type Verification,
} from './agent.js';
export { DefinitionError, RecordChanged, Rejected, Unavailable } from './errors.js';
export { httpRequest, type HttpInit } from './http.js';
export type { InputSchema, JsonSchema } from './input-schema.js';
export { agentTool, sagaTool } from './nested-tool.js';
export {
  defineTool,
  type Applied,
  type Call,
  type Check,
  type Description,
  type Compensation,
  type CompensationCall,
  type Finding,
  type LookUp,
  type Tool,
  type ToolDefinition,
} from './tool.js';
export type { Variant } from './variants.js';
