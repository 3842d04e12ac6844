import { randomBytes } from 'node:crypto';
import { getHeapStatistics } from 'node:v8';
import type { Message } from '../core/transcript.js';
import { sizeOf } from '../core/values.js';

/** A shorter transcript is cheap to send whole. */
const LEAST_BYTES = 16 * 1024;
const KEPT_FOR = 60_000;

/** A message takes several times its length in memory. */
const ROOM = getHeapStatistics().heap_size_limit / 128;

export interface Transcript {
  messages: Message[];
  bytes: number;
}

/**
 * Keeps long transcripts from one turn to the next, so that a workflow sends only what is new. Each has a ticket that
 * is used once, so none can be out of date or another task's.
 */
export class TranscriptShelf {
  private readonly kept = new Map<string, Transcript & { expiry: NodeJS.Timeout }>();
  private bytes = 0;

  /** Undefined if the ticket has expired, or is another worker's. */
  extend(ticket: string | undefined, added: Message[]): Transcript | undefined {
    const earlier = ticket === undefined ? { messages: [], bytes: 0 } : this.take(ticket);
    return earlier && { messages: [...earlier.messages, ...added], bytes: earlier.bytes + sizeOf(added) };
  }

  /** When it is full, it takes no more. To drop the oldest would drop each just before its turn. */
  keep(transcript: Transcript): string | undefined {
    if (transcript.bytes < LEAST_BYTES || this.bytes + transcript.bytes > ROOM) return undefined;
    const ticket = randomBytes(12).toString('base64url');
    this.kept.set(ticket, { ...transcript, expiry: setTimeout(this.take, KEPT_FOR, ticket).unref() });
    this.bytes += transcript.bytes;
    return ticket;
  }

  private readonly take = (ticket: string): Transcript | undefined => {
    const transcript = this.kept.get(ticket);
    this.kept.delete(ticket);
    this.bytes -= transcript?.bytes ?? 0;
    clearTimeout(transcript?.expiry);
    return transcript;
  };
}
