import { attempt } from '../activities/attempt.js';
import type { AttemptRequest } from '../core/ports.js';
import { isRecord, type Encoded, type Json } from '../core/values.js';
import type { Run } from './run.js';
import type { LoadedScenario } from './scenario.js';
import { isRead, landed, type Exchange } from './world.js';

/** The keys of the steps that should be in place. A step that the model was made to repeat is never one of them. */
export function dueKeys({ standing, world }: Run): string[] {
  const call = ({ tool, input }: (typeof standing)[number]) => JSON.stringify([tool, input]);
  const isDouble = (step: (typeof standing)[number]) =>
    world.repeats.has(step.key) &&
    standing.some((other) => !world.repeats.has(other.key) && call(other) === call(step));
  const due = new Set(standing.filter((step) => !isDouble(step)).map(({ key }) => key));
  return callsOf(world.exchanges).flatMap(({ request }) =>
    !request.undo && due.has(request.key) ? [request.key] : [],
  );
}

/** One exchange for each call and each compensation, in order: the one that landed, or else the first. */
function callsOf(exchanges: Exchange[]): Exchange[] {
  const chosen = new Map<string, Exchange>();
  for (const exchange of exchanges.filter(({ request }) => !request.lookUp)) {
    const id = `${exchange.request.key} ${exchange.request.undo !== undefined}`;
    const earlier = chosen.get(id);
    if (earlier && (landed(earlier) || !landed(exchange))) continue;
    chosen.delete(id);
    chosen.set(id, exchange);
  }
  return [...chosen.values()];
}

/** One way to redo a run's outcome. Only the user's code knows which is right, so a match with any will do. */
interface Method {
  /** The fields in which a number may be an id. Most numbers are amounts, and must stay as they are. */
  idFields?: RegExp;
  /** Also makes and undoes the steps that were undone, since a step that stands may have needed them. */
  withUndone?: boolean;
}

const NAMED_AS_ID = /(^id|Id|ID|_id)s?$/;

export const METHODS: Method[] = [{ idFields: NAMED_AS_ID }, {}, { idFields: /^/ }];
export const LAST_RESORTS = METHODS.map((method) => ({ ...method, withUndone: true }));

/**
 * Makes a fresh target into what a run's outcome describes: each step that stands is executed once, with no engine
 * and no faults. Returns false if the target refused one.
 */
export async function applyOutcome(run: Run, fresh: LoadedScenario, method: Method): Promise<boolean> {
  const { scenario, exchanges } = run.world;
  const due = new Set(dueKeys(run));
  const undone = new Set(exchanges.flatMap(({ request }) => (method.withUndone && request.undo ? [request.key] : [])));
  const isRedone = ({ key, undo }: AttemptRequest) => (due.has(key) ? !undo : undone.has(key));
  const captured = new Map<string, AttemptRequest['before']>();
  const ids = new Renaming(method.idFields);
  ids.learn([scenario.input ?? null, scenario.context ?? null], [fresh.input ?? null, fresh.context ?? null]);

  for (const { request } of callsOf(exchanges)) {
    const { key, undo } = request;
    if (!isRedone(request) && !isRead(fresh, request)) continue;
    const again: AttemptRequest = {
      ...request,
      context: ids.rename(request.context),
      input: ids.rename(request.input),
      undo: undo && { output: ids.rename(undo.output) },
      notAfter: undefined,
    };
    const send = (more?: Partial<AttemptRequest>) =>
      attempt(fresh.host, { ...again, ...more }, { limitAt: Date.now() + request.timeout });
    const read = request.before && !undo ? await send({ capture: true }) : undefined;
    if (read?.kind === 'captured') captured.set(key, { state: read.state });
    const result = await send({ before: captured.get(key) });
    if (result.kind !== 'returned' && isRedone(request)) return false;
    if (result.kind !== 'returned' || undo) continue;
    for (const { request: earlier, answer } of exchanges) {
      if (earlier.key === key && answer?.kind === 'returned') ids.learn(answer.output, result.output);
    }
  }
  return true;
}

/** A fresh target may hand out other ids, which the steps that follow have to use. */
class Renaming {
  private readonly names = new Map<Json, Json>();

  constructor(private readonly idFields?: RegExp) {}

  learn(before: Encoded, now: Encoded, field = 'id'): void {
    if (Array.isArray(before) && Array.isArray(now)) before.forEach((item, at) => this.learn(item, now[at], field));
    else if (isRecord(before) && isRecord(now)) for (const name in before) this.learn(before[name], now[name], name);
    else if (before !== now && this.mayBeId(before, field) && this.mayBeId(now, field)) this.names.set(before, now);
  }

  rename(value: Encoded, field = ''): Encoded {
    if (Array.isArray(value)) return value.map((item) => this.rename(item, field) as Json);
    if (!isRecord(value)) return this.mayBeId(value, field) ? (this.names.get(value) ?? value) : value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, this.rename(item, name) as Json]));
  }

  private mayBeId(value: Encoded, field: string): value is string | number {
    return typeof value === 'string' || (typeof value === 'number' && this.idFields?.test(field) === true);
  }
}
