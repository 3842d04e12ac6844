import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, stepCountIs, tool } from 'ai';
import { z } from 'zod';
import { DESCRIPTIONS, INSTRUCTIONS } from '../world.js';

const activities = proxyActivities({ startToCloseTimeout: '30 seconds' });
const inputSchema = z.object({ n: z.number().int(), bytes: z.number().int() });

export async function agent(job) {
  const tools = Object.entries(DESCRIPTIONS).map(([name, description]) => [
    name,
    tool({ description, inputSchema, execute: (input) => activities[name](input) }),
  ]);
  const { text } = await generateText({
    model: temporalProvider.languageModel('scripted'),
    instructions: INSTRUCTIONS,
    prompt: JSON.stringify(job),
    tools: Object.fromEntries(tools),
    stopWhen: stepCountIs(200),
  });
  return text;
}
