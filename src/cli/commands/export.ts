import { Readable } from 'node:stream';
import { messageOf, oneLine } from '../../core/text.js';
import { EXIT } from '../exit-codes.js';
import { printJson } from '../output.js';
import type { Session } from '../session.js';

interface Options {
  all?: boolean;
  endedWithin?: number;
  label?: Record<string, string>;
  reveal?: boolean;
}

const READS_AT_ONCE = 8;

export async function exportTrails({ tasks }: Session, ids: string[], options: Options): Promise<number> {
  const endedAfter = options.endedWithin === undefined ? undefined : new Date(Date.now() - options.endedWithin);
  async function* listed() {
    const seen = new Set<string>();
    for await (const task of tasks.list({ labels: options.label, endedAfter, orContinued: true })) {
      const id = task.rollbackOf ?? task.id;
      if (!seen.has(id)) yield id;
      seen.add(id);
    }
  }
  const chosen = Readable.from(options.all ? listed() : ids);
  let code = EXIT.ok;

  /** Whole or not at all, so that a file never holds half of a trail. */
  async function trailOf(task: string): Promise<object[]> {
    try {
      const events = [];
      for await (const event of tasks.get(task).auditTrail({ redacted: !options.reveal }))
        events.push({ task, ...event, cursor: undefined });
      return events;
    } catch (error) {
      console.error(oneLine(`error: ${messageOf(error)}`));
      code = EXIT.failed;
      return [];
    }
  }
  for await (const events of chosen.map(trailOf, { concurrency: READS_AT_ONCE }))
    for (const event of events as object[]) await printJson(event);
  return code;
}
