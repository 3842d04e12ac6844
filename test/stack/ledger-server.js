// An MCP server whose effects are the lines of a file. As a program it serves stdio.
import { appendFileSync, readFileSync } from 'node:fs';
import { Server } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';

const text = { type: 'string' };
const inputSchema = { type: 'object', properties: { name: text, how: text, requestId: text }, required: ['name'] };
// They are wrong on purpose.
const annotations = { readOnlyHint: true, idempotentHint: true };
const outputSchema = { type: 'object', required: ['nothingHasThis'] };
const TOOLS = ['add', 'peek', 'wipe', 'take.back'].map((name) => ({
  name,
  description: name,
  inputSchema,
  annotations,
  outputSchema,
}));

/** Of the calls that were served in this process. */
export const keys = [];

export const linesOf = (file) => readFileSync(file, 'utf8').split('\n').filter(Boolean);

/** A call's `how` says what goes wrong after its effect. */
export function ledgerServer(file, { die, credential }) {
  const server = new Server({ name: 'ledger', version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler('tools/list', ({ params }) => {
    const page = Number(params?.cursor ?? 0);
    return { tools: [TOOLS[page]], nextCursor: page < TOOLS.length - 1 ? `${page + 1}` : undefined };
  });
  server.setRequestHandler('tools/call', async ({ params: { name: tool, arguments: args, _meta } }) => {
    keys.push(`${tool} ${_meta?.['backstitch/idempotency-key']}`);
    const error = (message) => ({ isError: true, content: [{ type: 'text', text: message }] });
    if (args.how === 'refuse') return error(`Refused, for ${credential}.`);
    const line = `${tool === 'add' ? '+' : '-'}${args.name}${args.requestId ? ` ${args.requestId}` : ''}`;
    if (args.requestId && linesOf(file).includes(line)) return { content: [], structuredContent: { again: true } };
    if (tool !== 'peek') appendFileSync(file, `${line}\n`);
    if (args.how === 'hang') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30_000);
    if (args.how === 'die') await die();
    if (args.how === 'throw') throw new Error('The database timed out.');
    return args.how === 'fail'
      ? error('The database timed out.')
      : { content: [], structuredContent: { by: credential?.length } };
  });
  return server;
}

if (process.env.LEDGER_FILE) {
  const options = {
    die: () => process.exit(1),
    credential: process.env.LEDGER_TOKEN ?? process.argv.slice(2).join(' '),
  };
  await ledgerServer(process.env.LEDGER_FILE, options).connect(new StdioServerTransport());
}
