import { readFile, stat } from 'node:fs/promises';
import { getBOMEncoding } from '@exodus/bytes/encoding.js';
import jsonc from 'jsonc-parser';
import type { z } from 'zod';
import { LIMITS } from '../core/limits.js';
import { describeIssues } from '../core/schema.js';
import { messageOf } from '../core/text.js';

const MAX_BYTES = 256 * 1024 * 1024;

interface Located<Value> {
  value: Value;
  line: number;
}

/**
 * The items of a file of JSON Lines, or of one JSON array. `isOne` tells an array that is a single item from a list of them.
 * An error names the file and the line.
 */
export async function readRecords<Schema extends z.ZodType>(
  file: string,
  schema: Schema,
  isOne: (array: unknown[]) => boolean = () => false,
): Promise<Located<z.output<Schema>>[]> {
  const fault = (line: number, why: string) => new Error(`${file}, line ${line}: ${why}.`);
  const records = itemsIn(await textOf(file), isOne, fault).map(({ value, line }, index, all) => {
    const parsed = schema.safeParse(value);
    const which = all[index - 1]?.line === line || all[index + 1]?.line === line ? `item ${index + 1}: ` : '';
    if (!parsed.success) throw fault(line, which + describeIssues(parsed.error.issues));
    return { value: parsed.data, line };
  });
  if (records.length === 0) throw new Error(`${file} has nothing in it.`);
  return records;
}

async function textOf(file: string): Promise<string> {
  try {
    if ((await stat(file)).size > MAX_BYTES) throw new Error(`it is over ${MAX_BYTES / 2 ** 20} MiB, so split it`);
    const bytes = await readFile(file);
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error(`${file} cannot be read: ${messageOf(cause)}.`, { cause });
  }
}

type Fault = (line: number, why: string) => Error;

const LINE_END = /\r\n?|\n/;

function itemsIn(text: string, isOne: (array: unknown[]) => boolean, fault: Fault): Located<unknown>[] {
  const lines = text
    .split(LINE_END)
    .flatMap((line, index) => (line.trim() ? [{ text: line.trim(), line: index + 1 }] : []));
  // A document of several lines never begins with a whole value.
  const [first, second] = lines;
  if (!first) return [];
  const isLines = second && /^[[{].*[\]}]$/s.test(first.text) && /^[[{]/.test(second.text);
  const documents = isLines ? lines : [{ text, line: 1 }];
  return documents.flatMap((document) => itemsOfDocument(document.text, document.line, isOne, fault));
}

function itemsOfDocument(
  text: string,
  firstLine: number,
  isOne: (array: unknown[]) => boolean,
  fault: Fault,
): Located<unknown>[] {
  const items: Located<unknown>[] = [];
  let depth = 0;
  let start = firstLine;
  const begin = (line: number) => {
    if (depth === 0) start = firstLine + line;
    if (depth === 1) items.push({ value: undefined, line: firstLine + line });
  };
  const open = (_offset: number, _length: number, line: number) => {
    begin(line);
    if (++depth > LIMITS.nesting) throw fault(firstLine + line, `it is nested more than ${LIMITS.nesting} levels deep`);
  };
  const close = () => void depth--;
  jsonc.visit(
    text,
    {
      onObjectBegin: open,
      onArrayBegin: open,
      onObjectEnd: close,
      onArrayEnd: close,
      onLiteralValue: (_value, _offset, _length, line) => begin(line),
      onError(error, _offset, _length, line, column) {
        const what = jsonc
          .printParseErrorCode(error)
          .replace(/\B[A-Z]/g, ' $&')
          .toLowerCase();
        const hint = what === 'end of file expected' ? '. Put each item on one line, or all in one array' : '';
        throw fault(firstLine + line, `it is not JSON (${what}, at column ${column + 1})${hint}`);
      },
    },
    { allowTrailingComma: true },
  );
  const value = jsonc.parse(text, [], { allowTrailingComma: true }) as unknown;
  if (!Array.isArray(value) || isOne(value)) return [{ value, line: start }];
  return items.map(({ line }, index) => ({ value: value[index] as unknown, line }));
}
