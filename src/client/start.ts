import { millisecondsOf, NOT_A_DURATION, type Duration } from '../core/duration.js';
import { LIMITS } from '../core/limits.js';
import { canonical } from '../core/readable.js';
import { messageOf } from '../core/text.js';
import { encode, type Encoded } from '../core/values.js';
import type { Start } from '../protocol/envelope.js';
import { DRY_RUN_PREFIX } from '../protocol/names.js';
import { TaskConflict, TaskRefused } from './errors.js';
import type { RunHistory } from './history.js';

const MAX_ID_BYTES = 255;

/** For the Web UI. */
export const WHERE_TO_LOOK = 'Current Details has the ledger while a worker is running. `backstitch show` needs none.';

export const notStarted = (id: string, why: string) => new TaskRefused(`Task "${id}" was not started: ${why}.`);

/** The workflow's argument for what a caller gave, which is checked as far as can be without a worker. */
export function startOf(given: { id: unknown; input?: unknown; context?: unknown; deadline?: Duration }): Start {
  const { id, input, context, deadline } = given;
  if (typeof id !== 'string' || !id.trim() || Buffer.byteLength(id) > MAX_ID_BYTES) {
    throw new TaskRefused(`A task needs an id: a string of 1 to ${MAX_ID_BYTES} bytes.`);
  }
  if (id.startsWith(DRY_RUN_PREFIX)) throw notStarted(id, 'such an id is kept for dry runs');
  if (deadline !== undefined && millisecondsOf(deadline) === undefined)
    throw notStarted(id, `for its deadline, ${NOT_A_DURATION}`);
  const stored = (what: string, value: unknown, maxBytes: number): Encoded => {
    try {
      return encode(value, { maxBytes });
    } catch (error) {
      throw notStarted(id, `its ${what} cannot be stored, as ${messageOf(error)}`);
    }
  };
  return {
    input: stored('input', input, LIMITS.valueBytes),
    context: stored('context', context, LIMITS.contextBytes),
    deadline,
  };
}

export function refuseIfDifferent({ id, workflowType, start: first }: RunHistory, name: string, start: Start): void {
  const difference =
    (workflowType !== name && `as ${workflowType}`) ||
    (!first.conversation !== !start.conversation && (first.conversation ? 'as a conversation' : 'as a single task')) ||
    (canonical(first.input) !== canonical(start.input) && 'with other input') ||
    (canonical(first.context ?? {}) !== canonical(start.context ?? {}) && 'with another context');
  if (difference) throw new TaskConflict(`Task "${id}" was already started ${difference}. Use a new id.`);
}
