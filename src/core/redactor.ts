import type { Problem } from './entries.js';
import { readable } from './readable.js';
import { clip } from './text.js';
import { isRecord, type Encoded, type Json } from './values.js';

const SECRET_NAME =
  /passw(or)?d|passphrase|secret|token|credential|authorization|cookie|(api|access|private)key|(card|account)number|^(pan|pin|cvv|cvc|iban|ssn)$/;

export const HIDDEN = '[redacted]';
const SHORTEST_SECRET = 4;
const MAX_SECRETS = 1000;
const LONGEST_CARRIED = 1500;
const MOST_CARRIED = 5;
const MAX_LOGGED_LENGTH = 2000;

const normalised = (name: string) => name.toLowerCase().replace(/[^a-z0-9]/g, '');

/** Hides the secrets of one call: by the names of their fields, and wherever else those values turn up. */
export class Redactor {
  private readonly names: Set<string>;
  private readonly secrets = new Set<string>();
  private longestFirst?: string[];

  constructor(names: string[]) {
    this.names = new Set(names.map(normalised));
  }

  hideAlso(names: string[]): void {
    for (const name of names) this.names.add(normalised(name));
  }

  /** Finds the secrets in a value, without showing it. */
  learn(value: Encoded): void {
    this.hideFields(readable(value));
  }

  /** For a log line, so a long one is cut. */
  value(value: Encoded): Json {
    const json = this.json(value);
    return json.length > MAX_LOGGED_LENGTH ? clip(json, MAX_LOGGED_LENGTH) : (JSON.parse(json) as Json);
  }

  whole(value: Encoded): Json {
    return JSON.parse(this.json(value)) as Json;
  }

  problem(problem: Problem): Problem {
    const details = problem.details === undefined ? undefined : this.whole(problem.details);
    return { ...problem, message: clip(this.text(problem.message)), details };
  }

  add(secret: string): void {
    if (secret.length < SHORTEST_SECRET || this.secrets.size >= MAX_SECRETS || this.secrets.has(secret)) return;
    // Also as it looks where an error quotes a JSON body.
    this.secrets.add(secret).add(JSON.stringify(secret).slice(1, -1));
    this.longestFirst = undefined;
  }

  /** A few, of a size that can be carried along. */
  get found(): string[] | undefined {
    const short = [...this.secrets].filter((secret) => secret.length <= LONGEST_CARRIED).slice(0, MOST_CARRIED);
    return short.length > 0 ? short : undefined;
  }

  text(text: string): string {
    // Or a short secret inside a long one would break that up, and leave the rest of it.
    this.longestFirst ??= [...this.secrets].sort((a, b) => b.length - a.length);
    for (const secret of this.longestFirst) text = text.replaceAll(secret, HIDDEN);
    return text;
  }

  private json(value: Encoded): string {
    const shown = this.hideFields(readable(value));
    if (this.secrets.size === 0) return JSON.stringify(shown);
    return JSON.stringify(shown, (_, part: unknown) => {
      if (typeof part === 'string') return this.text(part);
      if (typeof part === 'number') return this.secrets.has(`${part}`) ? HIDDEN : part;
      if (!isRecord(part)) return part;
      return Object.fromEntries(
        Object.entries(part).map(([name, field]) => [this.secrets.has(name) ? HIDDEN : name, field]),
      );
    });
  }

  private hideFields(value: Json, secret = false): Json {
    if (Array.isArray(value)) return value.map((item) => this.hideFields(item, secret));
    if (isRecord(value)) {
      const fields = Object.entries(value);
      return Object.fromEntries(
        fields.map(([name, field]) => [name, this.hideFields(field, secret || this.isSecret(name))]),
      );
    }
    if (!secret) return value;
    if (value && value !== true) this.add(String(value));
    return HIDDEN;
  }

  private isSecret(name: string): boolean {
    const key = normalised(name);
    return this.names.has(key) || SECRET_NAME.test(key);
  }
}
