import { stepsWithin } from '../scope.js';
import type { Message } from '../transcript.js';
import type { WorkingAgent } from './working-agent.js';
import { describeWrite, standingWrites } from './writes.js';

const EARLIER_WRITES_SHOWN = 30;

const isOpen = (message: Message) => message.role === 'user' && message.open === true;

const lengths = new WeakMap<Message, number>();

function lengthOf(message: Message): number {
  const length = lengths.get(message) ?? JSON.stringify(message).length;
  lengths.set(message, length);
  return length;
}

/**
 * Keeps the transcript within its budget. It drops down to half at once, so that the prompt's prefix stays the same for
 * many turns in between, and providers' caches keep working.
 */
export function trim(agent: WorkingAgent): void {
  const { memory, plan } = agent;
  let length = memory.transcript.reduce((sum, message) => sum + lengthOf(message), 0);
  if (length <= plan.transcriptBudget) return;

  const dropWhile = (target: number, mayGo: (message: Message) => boolean) => {
    // The model has yet to see the results of its last reply in this request, and whatever follows.
    const lastReply = memory.transcript.findLastIndex(({ role }) => role === 'assistant');
    const keepFrom = lastReply + (lastReply < memory.transcript.findIndex(isOpen) ? 1 : 0);
    memory.transcript = memory.transcript.filter((message, index) => {
      const goes = length > target && index < keepFrom && mayGo(message);
      if (goes) length -= lengthOf(message);
      return !goes;
    });
  };
  // What the user has said in the open request goes last, and the request itself never.
  const request = memory.transcript.find(isOpen);
  const before = length;
  dropWhile(plan.transcriptBudget / 2, (message) => !isOpen(message));
  dropWhile(plan.transcriptBudget, (message) => message !== request);
  if (length < before) memory.digest = digest(agent);
}

function digest({ task, memory }: WorkingAgent): string {
  const list = (title: string, lines: string[]) =>
    lines.length > 0 ? [title, ...lines.map((line) => `- ${line}`)] : [];
  const { within } = task.position;
  const queued = stepsWithin(task.ledger, within).filter(({ state }) => state === 'held');
  return [
    'Older turns have been removed to save room. Later results and notices may have changed what is listed here.',
    ...list(
      'Done in earlier requests:',
      memory.earlierWrites.slice(-EARLIER_WRITES_SHOWN).map(({ label }) => label),
    ),
    ...list('Writes that stood at that point:', standingWrites(task.ledger, within).map(describeWrite)),
    ...list('Queued, not sent:', queued.map(describeWrite)),
  ].join('\n');
}
