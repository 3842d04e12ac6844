import { once } from 'node:events';
import Table from 'cli-table3';
import ms from 'ms';
import { asJsonText } from '../core/readable.js';
import { clip, oneLine, replaceUnprintable, unicodeEscape } from '../core/text.js';

async function write(text: string): Promise<void> {
  if (!process.stdout.write(`${text}\n`)) await once(process.stdout, 'drain');
}

/** Each string is one line, whatever a tool or a model put in it. */
export const print = (...lines: (string | false | undefined)[]): Promise<void> =>
  write(lines.flatMap((line) => (typeof line === 'string' ? oneLine(line) : [])).join('\n'));

/** What goes before a command that is printed, for it to run as this one did. */
export const LAUNCHER = process.env.npm_command === 'exec' ? 'npx ' : '';

export const printJson = (value: unknown): Promise<void> => write(replaceUnprintable(asJsonText(value), unicodeEscape));

const NO_BORDERS = Object.fromEntries(
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid middle'
    .split(' ')
    .map((part) => [part, '']),
);

/** The library's time grows faster than its rows. */
const ROWS_PER_TABLE = 100;

export function table(head: string[], rows: (string | number)[][]): string[] {
  const lines = [];
  for (let start = 0; start < rows.length; start += ROWS_PER_TABLE) {
    const style = { head: [], border: [], 'padding-left': 0, 'padding-right': 2, compact: true };
    const page = new Table({ head: head.map((title) => title.toUpperCase()), chars: NO_BORDERS, style });
    page.push(...rows.slice(start, start + ROWS_PER_TABLE).map((row) => row.map((cell) => oneLine(`${cell}`))));
    lines.push(
      ...page
        .toString()
        .split('\n')
        .map((line) => line.trimEnd()),
    );
  }
  return lines;
}

export const brief = (value: unknown, length = 48): string =>
  value === undefined ? '' : clip(asJsonText(value), length);

export const since = (time: Date | number): string => ms(Math.max(1000, Date.now() - Number(time)));

export const labelList = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .map(([name, value]) => `${name}=${clip(value, 40)}`)
    .join(' ');

export const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
