import type { LanguageModelV4Message, LanguageModelV4ToolResultOutput } from '@ai-sdk/provider';
import { readable } from '../core/readable.js';
import { NOTICE_PREFIX, QUEUED, type Message, type StepResult } from '../core/transcript.js';

type AssistantContent = Extract<LanguageModelV4Message, { role: 'assistant' }>['content'];

const userText = (text: string): LanguageModelV4Message => ({ role: 'user', content: [{ type: 'text', text }] });

/** The transcript as an AI SDK model takes it. */
export function promptOf(instructions: string | undefined, transcript: Message[]): LanguageModelV4Message[] {
  const system: LanguageModelV4Message[] = instructions ? [{ role: 'system', content: instructions }] : [];
  return [...system, ...transcript.flatMap(toPromptMessages)];
}

function toPromptMessages(message: Message): LanguageModelV4Message[] {
  switch (message.role) {
    case 'user': {
      const input = readable(message.input);
      return [userText(typeof input === 'string' ? input : JSON.stringify(input))];
    }
    case 'notice':
      return [userText(NOTICE_PREFIX + message.text)];
    case 'assistant':
      // Providers refuse an empty message.
      if (message.content.length === 0) return [];
      return [{ role: 'assistant', content: message.content as unknown as AssistantContent }];
    case 'tool': {
      const content = message.results.map(
        ({ id, name, result }) =>
          ({ type: 'tool-result', toolCallId: id, toolName: name, output: outputOf(result) }) as const,
      );
      return [{ role: 'tool', content }];
    }
  }
}

function outputOf(result: StepResult): LanguageModelV4ToolResultOutput {
  switch (result.status) {
    case 'done':
      return { type: 'json', value: { status: 'done', result: readable(result.output) } };
    case 'queued':
      return { type: 'json', value: QUEUED };
    case 'failed': {
      const { message, code, details } = result.problem;
      return { type: 'error-json', value: { status: 'failed', message, code, details } };
    }
    case 'unsent':
      return { type: 'error-json', value: { status: 'unsent', message: `Not sent: ${result.why}.` } };
  }
}
