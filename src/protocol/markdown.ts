import { clip, oneLine, replaceUnprintable, unicodeEscape } from '../core/text.js';

/**
 * Text that stays text in the Web UI, which does not sanitise HTML. Every mark becomes a character reference, and an
 * invisible joiner keeps an address from turning into a link.
 */
export const escaped = (text: string, length?: number): string =>
  clip(oneLine(text), length)
    .replace(/(:\/\/|@|www(?=\.))/gi, (part) => `${part[0]}\u2060${part.slice(1)}`)
    .replace(/[\\`*_[\]<>&|~#!$^=+(/-]|\.(?=\.)/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** JSON as code, in which nothing is read as markup and quotes stay straight. */
export const code = (json: string, length: number): string =>
  `\`${clip(replaceUnprintable(json.replace(/[`|]/g, unicodeEscape), unicodeEscape), length)}\``;

/** The Web UI gives cells no padding. */
export function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.join('&#8195; | ')} |`;
  return [line(header), `|${' :-- |'.repeat(header.length)}`, ...rows.map(line)].join('\n');
}
