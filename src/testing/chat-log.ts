import { z } from 'zod';

export interface LoggedCall {
  tool: string;
  /** As the model wrote them. */
  args: string;
  /** Absent if the log has none. */
  result?: string;
}

/** What the user said, or one reply of the model's with the results of its calls. `at` counts the log's messages from 1. */
export type Beat = { at: number; text: string } & ({ role: 'user' } | { role: 'assistant'; calls: LoggedCall[] });

const asText = (value: unknown) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));

const parts = z.array(z.looseObject({ type: z.string(), text: z.string().optional() })).min(1);

/** Text, or a list of parts. A tool's result is often logged as the value itself. */
const content = z
  .unknown()
  .optional()
  .transform((given) => {
    const { data } = parts.safeParse(given);
    const isParts = data?.every(({ type, text }) =>
      type === 'text' ? text !== undefined : /^(image_url|input_audio|file|refusal)$/.test(type),
    );
    return data && isParts ? data.map(({ type, text }) => text ?? `[${type}]`).join('\n') : asText(given ?? '');
  });

const functionCall = z.object({ name: z.string(), arguments: z.unknown().optional().transform(asText) });

const message = z.object({
  role: z.enum(['system', 'developer', 'user', 'assistant', 'tool', 'function']),
  content,
  tool_calls: z.array(z.object({ id: z.string().nullish(), function: functionCall })).nullish(),
  function_call: functionCall.nullish(),
  tool_call_id: z.string().nullish(),
});

/** Messages in OpenAI's chat format. Those of the system are left out. */
export const chatLog = z.array(message).transform((messages, context) => {
  const beats: Beat[] = [];
  let unanswered: { id?: string | null; call: LoggedCall }[] = [];
  for (const [index, { role, content: text, ...rest }] of messages.entries()) {
    if (role === 'user') beats.push({ role, at: index + 1, text });
    else if (role === 'assistant') {
      const made = rest.tool_calls ?? (rest.function_call ? [{ id: undefined, function: rest.function_call }] : []);
      unanswered = made.map(({ id, function: { name, arguments: args } }) => ({ id, call: { tool: name, args } }));
      beats.push({ role, at: index + 1, text, calls: unanswered.map(({ call }) => call) });
    } else if (role === 'tool' || role === 'function') {
      // Only among the latest reply's calls, and in order, since models use an id more than once.
      const place = unanswered.findIndex(({ id }) => !id || !rest.tool_call_id || id === rest.tool_call_id);
      const answered = place < 0 ? undefined : unanswered.splice(place, 1)[0];
      if (answered) answered.call.result = text;
      else
        context.issues.push({
          code: 'custom',
          path: [index],
          input: role,
          message: 'this result answers no call of the reply before it',
        });
    }
  }
  return beats;
});
