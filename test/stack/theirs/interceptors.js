import { proxySinks, workflowInfo } from '@temporalio/workflow';

const { audit } = proxySinks();

export const interceptors = () => ({
  inbound: [{ execute: (input, next) => (audit.saw(workflowInfo().workflowType), next(input)) }],
});
