import type { JSONValue, LanguageModelV4Message, LanguageModelV4ToolResultPart } from '@ai-sdk/provider';
import type { ThinkRequest } from '../core/ports.js';
import { NOTICE_PREFIX, type CallResult, type Message } from '../core/transcript.js';

type AssistantContent = Extract<LanguageModelV4Message, { role: 'assistant' }>['content'];

const userText = (text: string): LanguageModelV4Message => ({
  role: 'user',
  content: [{ type: 'text', text: text.toWellFormed() }],
});
const notice = (text: string | undefined) => (text ? [userText(NOTICE_PREFIX + text)] : []);

/** The transcript as an AI SDK model takes it. Only its last message may differ from the start of the next turn's. */
export function promptOf(instructions: string | undefined, request: ThinkRequest): LanguageModelV4Message[] {
  const system: LanguageModelV4Message[] = instructions ? [{ role: 'system', content: instructions }] : [];
  return [
    ...system,
    ...notice(request.digest),
    ...request.transcript.flatMap(toPromptMessages),
    ...notice(request.facts),
  ];
}

function toPromptMessages(message: Message): LanguageModelV4Message[] {
  if (message.role === 'notice') return notice(message.text);
  // A user must not be able to pass for the engine.
  if (message.role === 'user') return [userText(message.text.replaceAll(NOTICE_PREFIX.trim(), '(Backstitch)'))];
  // Providers refuse an empty message.
  if (message.content.length === 0) return [];
  // Copies, since middleware may mark a part, and the same message is in the next prompt.
  const content = message.content.map((part) => ({ ...(part as object) })) as AssistantContent;
  const reply = { role: 'assistant', content } as const;
  return message.results ? [reply, { role: 'tool', content: message.results.map(toResultPart) }] : [reply];
}

const toResultPart = ({ id, name, shown }: CallResult): LanguageModelV4ToolResultPart => ({
  type: 'tool-result',
  toolCallId: id,
  toolName: name,
  output: { type: shown.status === 'error' ? 'error-json' : 'json', value: shown as unknown as JSONValue },
});
