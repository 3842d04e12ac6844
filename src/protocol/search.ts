import { hashOf } from '../core/keys.js';

/** The search attributes, with their types. */
export const ATTRIBUTES = { BackstitchState: 'Keyword', BackstitchLabels: 'KeywordList' } as const;

/** With this many, labels stay under the server's limit of 2 KB for one attribute. */
export const MAX_LABELS = 8;
const LONGEST_TERM = 200;

/** A label as `BackstitchLabels` holds it. Whatever a query or a database would give a meaning is percent-encoded. */
function labelTerm(name: string, value: string): string {
  const encoded = value.toWellFormed().replace(/[^\w .@:+/-]/gu, (character) => {
    const code = encodeURIComponent(character);
    return code === character ? `%${character.charCodeAt(0).toString(16).toUpperCase()}` : code;
  });
  const term = `${name}=${encoded}`;
  return term.length <= LONGEST_TERM ? term : `${term.slice(0, LONGEST_TERM - 25)}~${hashOf(value)}`;
}

export const labelTerms = (labels: Record<string, string> = {}): string[] =>
  Object.entries(labels).map(([name, value]) => labelTerm(name, value));

/** A value that was too long comes back cut short. */
export function labelsIn(terms: string[]): Record<string, string> {
  return Object.fromEntries(new URLSearchParams(terms.join('&').replaceAll('+', '%2B')));
}
