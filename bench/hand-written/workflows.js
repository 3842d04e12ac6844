import { proxyActivities } from '@temporalio/workflow';
import { workflowsOn } from './loops.js';

const { callModel } = proxyActivities({ startToCloseTimeout: '10 minutes' });
const { read, write, undo } = proxyActivities({ startToCloseTimeout: '30 seconds' });

export const { agent, saga } = workflowsOn({ callModel, read, write, undo });
