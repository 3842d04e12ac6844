import { chance } from './timeline.js';

const AT_ANY_CALL = ['refused', 'unavailable', 'outage', 'slow', 'crash after', 'cancel'] as const;
const AT_A_WRITE = [
  'reply lost',
  'request lost',
  'landed late',
  'crash before',
  'fetch fails',
  ...AT_ANY_CALL,
] as const;

/** What can go wrong at each sort of point. */
export const FAULTS_AT = {
  read: AT_ANY_CALL,
  write: AT_A_WRITE,
  /** No tool can survive a second delivery to a target that it does not claim to be safe for one. */
  safeWrite: [...AT_A_WRITE, 'delivered twice'],
  lookUp: ['unavailable', 'outage', 'reply lost', 'crash after'],
  turn: AT_ANY_CALL,
  turnAfterWrite: [...AT_ANY_CALL, 'repeats'],
  approval: ['denied', 'ignored', 'crash before', 'cancel'],
  commit: ['fails'],
} as const;

export type FaultKind = (typeof FAULTS_AT)[keyof typeof FAULTS_AT][number];

/** A point in the run and what goes wrong there, such as `'undo bookHotel: reply lost'`. */
export type Fault = `${string}: ${FaultKind}`;

export interface Point {
  name: string;
  /** The step, turn or commit that it belongs to. */
  subject: string;
  kinds: readonly FaultKind[];
  /** It is reached only after an earlier try at the same thing. */
  retry?: boolean;
  /** It is the first resend of a call that also has a `reconcile`. */
  beforeLookUp?: boolean;
}

export interface Strike {
  /** It can come on top of any other fault. */
  cancel: boolean;
  kind?: FaultKind;
}

export interface FaultOptions {
  faults?: Fault[];
  /** The share of points at which a random fault strikes, until eight have. By default 0. */
  faultRate?: number;
  /** Fixes the random faults, the latencies and the jitter. By default 0. */
  seed?: number;
}

const MAX_RANDOM_FAULTS = 8;

/** Decides what goes wrong in one run, and remembers where something could have. */
export class Faults {
  readonly points: Point[] = [];
  readonly struck: Fault[] = [];
  /** The index of the point at which the latest fault struck. */
  lastStruckAt = -1;
  readonly seed: number;
  private readonly strikes = new Map<string, Strike>();
  /** The calls and turns that are unavailable until an operator steps in. */
  readonly outages = new Set<string>();
  /** The points at which a tool wrote with `fetch`. */
  readonly fetching = new Set<string>();
  private readonly attempts = new Map<string, number>();
  private readonly subjects = new Map<string, string[]>();

  constructor(private readonly options: FaultOptions) {
    this.seed = options.seed ?? 0;
  }

  /** Numbers the things of one sort, such as the calls of one tool, from 1 in the order in which they turn up. */
  ordinalOf(sort: string, id: string): number {
    const ids = this.subjects.get(sort) ?? [];
    this.subjects.set(sort, ids);
    return ids.indexOf(id) + 1 || ids.push(id);
  }

  nameOf({ tool, key }: { tool: string; key: string }): string {
    return numbered(tool, this.ordinalOf(tool, key));
  }

  /** Attempts are counted here, since one that was lost with its worker looks like a first to the engine. */
  atAttempt(operation: string, about: Pick<Point, 'subject' | 'kinds' | 'beforeLookUp'>): Strike & { name: string } {
    const count = (this.attempts.get(operation) ?? 0) + 1;
    this.attempts.set(operation, count);
    const name = attemptName(operation, count);
    if (this.outages.has(operation)) return { name, kind: 'outage', cancel: false };
    const strike = this.at({ ...about, name, retry: count > 1, beforeLookUp: about.beforeLookUp && count === 2 });
    if (strike.kind === 'outage') this.outages.add(operation);
    return { name, ...strike };
  }

  /** The same each time that it is asked, since a replay passes a commit again. */
  at(point: Point): Strike {
    const known = this.strikes.get(point.name);
    if (known) return known;

    const chosen = point.kinds.filter((kind) => this.options.faults?.includes(`${point.name}: ${kind}`));
    const { faultRate = 0 } = this.options;
    if (this.struck.length < MAX_RANDOM_FAULTS && faultRate > 0) {
      const odds = chance(this.seed, `fault at ${point.name}`) / faultRate;
      chosen.push(...point.kinds.filter((_, index) => index === Math.floor(odds * point.kinds.length)));
    }
    const strike = { cancel: chosen.includes('cancel'), kind: chosen.find((kind) => kind !== 'cancel') };
    if (strike.kind) this.struck.push(`${point.name}: ${strike.kind}`);
    if (strike.cancel) this.struck.push(`${point.name}: cancel`);
    if (chosen.length > 0) this.lastStruckAt = this.points.length;
    this.points.push(point);
    this.strikes.set(point.name, strike);
    return strike;
  }

  /** A fault that never struck would make a test pass for nothing. */
  throwIfAnyMissed(): void {
    const missed = this.options.faults?.find((fault) => !this.struck.includes(fault));
    if (missed === undefined) return;
    const point = this.points.find(({ name }) => String(missed).startsWith(`${name}:`));
    const choice = point
      ? `"${point.name}" takes one of these, and a cancel besides if that is listed: ${point.kinds.join(', ')}`
      : `The run passed these points: ${this.points.map(({ name }) => `"${name}"`).join(', ')}`;
    const hint = !point && /^(look up )?undo /.test(missed) ? " For a rollback, add 'the commit: fails'." : '';
    throw new Error(`The fault ${JSON.stringify(missed)} never struck. ${choice}.${hint}`);
  }
}

export const numbered = (name: string, ordinal: number): string => (ordinal > 1 ? `${name}#${ordinal}` : name);

export const attemptName = (operation: string, count: number): string =>
  count > 1 ? `${operation}, attempt ${count}` : operation;

/** Takes a fault out together with the attempt that it struck, so that the faults of later attempts move up. */
export function withoutAttempt(faults: Fault[], index: number): Fault[] {
  const partsOf = (fault = '') => /^(.*?)(?:, attempt (\d+))?: (.*)$/.exec(fault) ?? [];
  const [, removed] = partsOf(faults[index]);
  const later = faults.slice(index + 1).map((fault) => {
    const [, operation = '', count, kind] = partsOf(fault);
    return operation === removed && count ? (`${attemptName(operation, Number(count) - 1)}: ${kind}` as Fault) : fault;
  });
  return [...faults.slice(0, index), ...later];
}
