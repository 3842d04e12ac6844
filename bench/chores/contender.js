// A worker with `TOOLS` more tools, one that takes locks, and one on a real MCP server.
import { join } from 'node:path';
import { defineAgent, defineTool } from 'backstitch';
import { mcpServer } from 'backstitch/mcp';
import { createWorker } from 'backstitch/worker';
import { z } from 'zod';
import { tools, workflowsPath } from '../backstitch/contender.js';
import { model } from '../world.js';

export { connect } from '../backstitch/contender.js';

const { TOOLS = 0, LOCKS = 0, MCP_FOLDER } = process.env;
const listOf = (length, make) => Array.from({ length }, (_, n) => make(n));

const others = listOf(TOOLS, (n) => [
  `other${n}`,
  defineTool({
    ...tools.write,
    input: z.object({ id: z.uuid(), lines: z.array(z.object({ [`field${n}`]: z.int() })) }),
  }),
]);
const locks = () => listOf(LOCKS, (n) => `record/${n}`);
const server =
  MCP_FOLDER &&
  mcpServer({
    command: process.execPath,
    args: ['node_modules/@modelcontextprotocol/server-memory/dist/index.js'],
    env: { MEMORY_FILE_PATH: join(MCP_FOLDER, 'memory.jsonl') },
  });
const search = ({ n }, call) => server.call('search_nodes', { query: `${n}` }, call);

const all = {
  ...Object.fromEntries(others),
  read: server ? { ...tools.read, execute: search } : tools.read,
  write: { ...tools.write, locks },
};

export async function startWorker(place) {
  const agents = [defineAgent({ name: 'agent', model, tools: all })];
  const worker = await createWorker({ ...place, agents, tools: all, workflowsPath });
  void worker.run();
  return worker;
}
