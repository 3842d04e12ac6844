import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';

const folder = mkdtempSync(join(tmpdir(), 'backstitch-test-'));
afterAll(() => rmSync(folder, { recursive: true }));
let count = 0;

export const asLines = (items) => items.map((item) => `${JSON.stringify(item)}\n`).join('');

/** A list is written as JSON Lines. */
export function fileOf(content) {
  const path = join(folder, `${++count}.json`);
  writeFileSync(path, Array.isArray(content) ? asLines(content) : content);
  return path;
}

export const user = (content) => ({ role: 'user', content });
export const said = (content) => ({ role: 'assistant', content });

/** One reply with its results, from `[tool, args, result]`. Every call has the same id, as in real logs. */
export const called = (...calls) => [
  {
    role: 'assistant',
    content: null,
    tool_calls: calls.map(([name, args]) => ({
      id: 'call',
      type: 'function',
      function: { name, arguments: typeof args === 'string' ? args : JSON.stringify(args) },
    })),
  },
  ...calls.map(([, , content = 'ok']) => ({ role: 'tool', tool_call_id: 'call', content })),
];
