import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import { workflowsOn } from '../hand-written/loops.js';

const { callModel, read, check } = proxyLocalActivities({ startToCloseTimeout: '10 minutes' });
const { write, undo } = proxyActivities({ startToCloseTimeout: '30 seconds' });

export const { agent } = workflowsOn({ callModel, read, write, undo });
export const { saga } = workflowsOn({ write: async (input, key) => write(await check(input), key), undo });
