import type { Client } from '@temporalio/client';
import type { StepView } from '../core/view.js';
import { eventsOf } from './events.js';

export type TranscriptItem = { role: 'user' | 'assistant'; text: string } | { role: 'tool'; step: StepView };

/** What the user and the agent said, with each call in its latest state. */
export async function transcriptOf(client: Client, id: string): Promise<TranscriptItem[]> {
  const items = new Map<string, TranscriptItem>();
  for await (const event of eventsOf(client, id, { follow: false })) {
    if (event.type === 'message') items.set(event.cursor, { role: event.role, text: event.text });
    else if (event.type === 'reply') items.set(event.cursor, { role: 'assistant', text: event.reply.text });
    else if (event.type === 'step') items.set(event.step.key, { role: 'tool', step: event.step });
  }
  return [...items.values()];
}
