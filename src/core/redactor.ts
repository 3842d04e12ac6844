import type { Problem } from './entries.js';
import { readable } from './readable.js';
import { clip } from './text.js';
import { isRecord, type Encoded, type Json } from './values.js';

const SECRET_NAME =
  /passw(or)?d|passphrase|secret|token|credential|authorization|cookie|(api|access|private)key|(card|account)number|^(pan|pin|cvv|cvc|iban|ssn)$/;

const HIDDEN = '[redacted]';
const SHORTEST_SECRET = 4;
const MAX_SECRETS = 1000;
const MAX_LOGGED_LENGTH = 2000;

const normalised = (name: string) => name.toLowerCase().replace(/[^a-z0-9]/g, '');

/** Hides the secrets of one call: by the names of their fields, and wherever else those values turn up. */
export class Redactor {
  private readonly names: Set<string>;
  private readonly secrets = new Set<string>();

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

  private json(value: Encoded): string {
    const shown = this.hideFields(readable(value));
    return JSON.stringify(shown, (_, part: unknown) => (typeof part === 'string' ? this.text(part) : part));
  }

  text(text: string): string {
    for (const secret of this.secrets) text = text.replaceAll(secret, HIDDEN);
    return text;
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
    const text = String(value);
    if (value && value !== true && text.length >= SHORTEST_SECRET && this.secrets.size < MAX_SECRETS)
      this.secrets.add(text);
    return HIDDEN;
  }

  private isSecret(name: string): boolean {
    const key = normalised(name);
    return this.names.has(key) || SECRET_NAME.test(key);
  }
}
