// Stand-ins that speak two providers' wire formats and refuse what those refuse. What they say is scripted.

const SCRIPT = [
  { name: 'keyed', input: { name: 7 } },
  { name: 'keyed', input: { name: 'a' } },
  { name: 'keyed', input: { name: 'forbidden' } },
  { name: 'abort', input: { reason: 'It is not allowed.' } },
];

/** Every call has the same id, as with some real models. */
const CALL_ID = 'call_same';

function objectionTo(turns) {
  const ids = turns.flatMap(({ calls }) => calls);
  if (new Set(ids).size < ids.length) return 'Tool call ids must be unique.';
  for (const [index, { calls, results, signature }] of turns.entries()) {
    if (calls.join() !== results.join()) return 'Each tool call needs its result in the next message.';
    if (signature !== `signed-${index}`) return 'A reasoning block or its signature is missing.';
  }
  return undefined;
}

const events = (list) => list.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');

export function anthropic({ messages, stream }) {
  const turns = messages.flatMap(({ role, content }, index) => {
    if (role !== 'assistant') return [];
    const results = (messages[index + 1]?.content ?? []).filter(({ type }) => type === 'tool_result');
    const calls = content.filter(({ type }) => type === 'tool_use').map(({ id }) => id);
    return [{ calls, results: results.map((result) => result.tool_use_id), signature: content[0].signature }];
  });
  const message = objectionTo(turns);
  if (message) return [400, { type: 'error', error: { type: 'invalid_request_error', message } }];

  const signature = `signed-${turns.length}`;
  const { name, input } = SCRIPT[turns.length];
  const usage = { input_tokens: 1, output_tokens: 1 };
  const content = [
    { type: 'thinking', thinking: '', signature },
    { type: 'tool_use', id: CALL_ID, name, input },
  ];
  if (!stream) return [200, { type: 'message', content, stop_reason: 'tool_use', usage }];
  const block = (index, start, delta) => [
    { type: 'content_block_start', index, content_block: start },
    { type: 'content_block_delta', index, delta },
    { type: 'content_block_stop', index },
  ];
  return [
    200,
    events([
      { type: 'message_start', message: { id: 'msg', role: 'assistant', usage } },
      ...block(0, { type: 'thinking', thinking: '' }, { type: 'signature_delta', signature }),
      ...block(1, { ...content[1], input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(input) }),
      { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage },
      { type: 'message_stop' },
    ]),
  ];
}

export function openAiResponses({ input: items }) {
  const turns = [];
  for (const [index, item] of items.entries()) {
    if (item.type === 'function_call') {
      const next = items[index + 1];
      const results = next?.type === 'function_call_output' ? [next.call_id] : [];
      turns.push({ calls: [item.call_id], results, signature: items[index - 1].encrypted_content });
    }
  }
  const message = objectionTo(turns);
  if (message) return [400, { error: { type: 'invalid_request_error', message } }];

  const { name, input } = SCRIPT[turns.length];
  const output = [
    { type: 'reasoning', id: `rs_${turns.length}`, summary: [], encrypted_content: `signed-${turns.length}` },
    { type: 'function_call', id: `fc_${turns.length}`, call_id: CALL_ID, name, arguments: JSON.stringify(input) },
  ];
  return [200, { id: 'resp', created_at: 1, model: 'gpt-5', output, usage: { input_tokens: 1, output_tokens: 1 } }];
}
