import { z } from 'zod';
import type { BuiltIn } from '../core/ports.js';

interface BuiltInTool {
  description: string;
  input: z.ZodType;
}

export const BUILT_IN_NAMES: readonly string[] = [
  'finish',
  'abort',
  'undo',
  'ask_user',
  'hand_over',
  'read_result',
  'confirm_repeat',
  'open_tools',
] satisfies BuiltIn['name'][];

/** The tools that the engine itself gives the model. `groups` are names with their descriptions. */
export function builtInTools(output: z.ZodType | undefined, groups: [string, string][]): Map<string, BuiltInTool> {
  const tool = (description: string, shape: z.ZodRawShape) => ({ description, input: z.object(shape) });
  const tools = {
    finish: tool(
      'Commit the task: its writes stay, and its queued calls are sent. Call it last, when the work is done.',
      {
        output: output ?? z.string().min(1).describe('The final reply to the user.'),
      },
    ),
    abort: tool('Give up on the task: all of its writes are undone, and its queued calls are never sent.', {
      reason: z.string(),
    }),
    undo: tool('Undo your latest writes and queued calls, newest first, to try another way. Reads do not count.', {
      steps: z.int().min(1),
    }),
    ask_user: tool(
      'Ask the user something that you need to finish. The task stays open until they answer, whereas a plain reply commits it.',
      { question: z.string().min(1) },
    ),
    hand_over: tool('Pass the task to a person, when you cannot or may not handle it.', { reason: z.string() }),
    read_result: tool('Read part of a result that was cut or summarised.', {
      ref: z.string(),
      offset: z.int().min(0).default(0),
    }),
    confirm_repeat: tool(
      'After a call was refused as a repeat, say that you do mean it a second time. Then call it again.',
      {
        tool: z.string(),
      },
    ),
    ...(groups.length > 0 && {
      open_tools: tool(
        `Get more tools. The groups are:\n${groups.map(([name, about]) => `- ${name}: ${about}`).join('\n')}`,
        {
          group: z.enum(groups.map(([name]) => name)),
        },
      ),
    }),
  };
  return new Map(Object.entries(tools));
}
