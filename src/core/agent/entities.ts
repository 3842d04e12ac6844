import { LIMITS } from '../limits.js';
import type { Notes } from '../transcript.js';
import { keepLast, type Memory } from './memory.js';

/** Older values are kept so that an undo can bring them back. */
const VALUES_PER_NAME = 4;

export function noteEntities(memory: Memory, step: number, declared: Notes['entities'] = {}): void {
  const { entities } = memory;
  for (const [name, value] of Object.entries(declared)) {
    const older = entities.filter((entity) => entity.name === name && entity.step !== undefined);
    if (older[0] && older.length >= VALUES_PER_NAME) entities.splice(entities.indexOf(older[0]), 1);
    entities.push({ name, value, step });
  }
  keepLast(entities, LIMITS.entities * VALUES_PER_NAME);
}

/** What was learnt from an undone write on may no longer be so. */
export function forgetEntitiesFrom(memory: Memory, undone: number): void {
  memory.entities = memory.entities.filter(({ step }) => step === undefined || step < undone);
}

const latest = ({ entities }: Memory) => [...new Map(entities.map(({ name, value }) => [name, value]))];

export function closeEntities(memory: Memory, committed: boolean): void {
  if (!committed) forgetEntitiesFrom(memory, 1);
  memory.entities = latest(memory).map(([name, value]) => ({ name, value }));
}

export function describeEntities(memory: Memory): string | undefined {
  if (memory.entities.length === 0) return undefined;
  return `Current values, from tool results: ${JSON.stringify(Object.fromEntries(latest(memory)))}`;
}
