// The model and the target that every contender uses. They import nothing, since one contender has packages of its own.

export const effects = { reads: 0, writes: 0, undos: 0 };

const record = ({ n, bytes }) => ({ id: `record-${n}`, text: `${n} `.padEnd(bytes, 'lorem ipsum ') });

export const target = {
  read: (input) => (effects.reads++, record(input)),
  write: (input) => (effects.writes++, record(input)),
  undo: () => void effects.undos++,
};

export const INSTRUCTIONS = 'Make the calls that the request lists, one at a time.';
export const DESCRIPTIONS = { read: 'Read a record.', write: 'Write a record.' };

const usage = { inputTokens: { total: 100 }, outputTokens: { total: 10 } };
const reply = (part, unified) => ({ content: [part], finishReason: { unified }, usage, warnings: [] });

/** Scripted. Its request is a job as JSON, whose `calls` has an `r` for each read and a `w` for each write. */
export const model = {
  specificationVersion: 'v4',
  provider: 'scripted',
  modelId: 'scripted',
  supportedUrls: {},
  async doGenerate({ prompt }) {
    const request = prompt.find(({ role, content }) => role === 'user' && content[0].text.startsWith('{'));
    const { calls, bytes, modelDelay } = JSON.parse(request.content[0].text);
    const n = (prompt.findLast(({ role }) => role === 'assistant')?.content[0].input.n ?? 0) + 1;
    if (modelDelay) await new Promise((resolve) => setTimeout(resolve, modelDelay));
    if (n > calls.length) return reply({ type: 'text', text: 'Done.' }, 'stop');
    const toolName = calls[n - 1] === 'r' ? 'read' : 'write';
    const input = JSON.stringify({ n, bytes });
    return reply({ type: 'tool-call', toolCallId: `call-${n}`, toolName, input }, 'tool-calls');
  },
};
