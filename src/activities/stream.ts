import type { LanguageModelV4Content, LanguageModelV4StreamPart } from '@ai-sdk/provider';
import type { Generated } from './reply.js';

type Block = Extract<LanguageModelV4Content, { type: 'text' | 'reasoning' }>;

/** Reads a model's stream into what it would have generated whole, and passes its text on as it comes. */
export async function collect(
  stream: ReadableStream<LanguageModelV4StreamPart>,
  onText: (text: string) => void,
): Promise<Generated> {
  const content: LanguageModelV4Content[] = [];
  const open = new Map<string, Block>();

  for await (const part of stream) {
    if (part.type === 'error') throw part.error;
    if (part.type === 'finish') return { content, finishReason: part.finishReason, usage: part.usage };
    if (part.type === 'tool-call' || part.type === 'custom') content.push(part);

    const [, type, stage] = /^(text|reasoning)-(start|delta|end)$/.exec(part.type) ?? [];
    if (!type || !('id' in part) || part.type === 'response-metadata') continue;
    let block = open.get(type + part.id);
    if (!block) {
      block = { type, text: '' } as Block;
      open.set(type + part.id, block);
      content.push(block);
    }
    // A signature may come with any part of its block.
    block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
    if ('delta' in part) block.text += part.delta;
    if (part.type === 'text-delta' && part.delta) onText(part.delta);
    if (stage === 'end') open.delete(type + part.id);
  }
  throw new Error('its stream ended early');
}
