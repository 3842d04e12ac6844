import { clip } from './text.js';
import { isRecord } from './values.js';

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|-?\d[\d.eE+-]*/g;
const LONGEST_NUMBER = 400;

const digitsOf = (literal: string) => literal.replace(/e.*|\D/gi, '').replace(/^0+|0+$/g, '');

/** `JSON.parse`, except that it refuses what that would settle silently: a number it rounds, or a field given twice. */
export function parseExactly(json: string): unknown {
  let fields = 0;
  const value: unknown = JSON.parse(json, (_, part: unknown) => {
    if (isRecord(part)) fields += Object.keys(part).length;
    return part;
  });
  for (const [literal, colon] of json.matchAll(STRING_OR_NUMBER)) {
    if (colon && --fields < 0) throw new Error('a field is given twice');
    if (literal.startsWith('"')) continue;
    if (literal.length > LONGEST_NUMBER || digitsOf(literal) !== digitsOf(String(Number(literal)))) {
      throw new Error(`the number ${clip(literal, 40)} cannot be held exactly`);
    }
  }
  return value;
}
