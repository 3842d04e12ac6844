// Records the histories of the current format: npm run build && node --import tsx test/upgrade/record.ts
// Those of a format that has been released are never recorded again.
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { agentTool, defineAgent } from 'backstitch';
import { createClient } from 'backstitch/client';
import { scriptedModel } from 'backstitch/testing';
import { createWorker, startDevServer } from 'backstitch/worker';
import { pino } from 'pino';
import { FORMAT } from '../../dist/protocol/envelope.js';
import { abort, call } from '../support/scripts.js';
import { fault, targetOf, tools } from '../support/target.js';

const reads = Array.from({ length: 200 }, (_, n) => call('search', `${n}`));
const agents = Object.entries({
  sender: [call('keyed', 'a'), call('email', 'm'), 'Done.'],
  quitter: [call('keyed', 'a'), call('blind', 'b'), abort],
  reader: [call('keyed', 'a'), ...reads, call('keyed', 'b'), abort],
}).map(([name, replies]) =>
  defineAgent({
    name,
    model: scriptedModel(replies),
    tools,
    limits: { turns: 300 },
    verify: () => true,
    onOutcome() {},
  }),
);

const edit = { ...tools.keyed, locks: ({ name }) => name, capture: () => 'before' };
const helper = defineAgent({ name: 'helper', model: scriptedModel([call('edit', 'b'), abort]), tools: { edit } });
agents.push(
  defineAgent({
    name: 'delegator',
    model: scriptedModel([call('edit', 'a'), { tool: 'helper', args: { request: 'Go.' } }, abort]),
    tools: { edit, helper: agentTool(helper, { description: 'Helps.' }) },
  }),
);

const scratch = await mkdtemp(join(tmpdir(), 'backstitch-record-'));
const { address, stop } = await startDevServer({ database: join(scratch, 'temporal.db'), port: 0, uiPort: 0 });
const workflowsPath = new URL('./workflows.js', import.meta.url);
const worker = await createWorker({ agents, tools, workflowsPath, address, logger: pino({ enabled: false }) });
void worker.run();
const tasks = await createClient({ address });
const temporal = new Client({ connection: await Connection.connect({ address }) });

const operator = { by: 'on-call', reason: 'checked the target' };
const rest = async (name, id, input) => (await tasks.start(name, { id, input })).wait();
const answer = ({ id, questions }, action) => tasks.get(id).resolve(questions[0].id, { action, ...operator });
const scenes = {
  'saga-committed': (id) => rest('order', id, { email: 'email' }),
  'saga-rolled-back': (id) => (
    targetOf(id).on('+b', fault.loseReply),
    rest('order', id, { email: 'email', fails: true })
  ),
  'saga-escalated': (id) => (targetOf(id).on('-a', fault.reject), rest('order', id, { email: 'email', fails: true })),
  'saga-awaiting-approval': (id) => rest('order', id, { email: 'emailIfApproved' }),
  'saga-cancelled': (id) =>
    scenes['saga-awaiting-approval'](id)
      .then(() => tasks.get(id).cancel())
      .then(() => tasks.get(id).result()),
  'saga-partial': async (id) => answer(await scenes['saga-escalated'](id), 'leave'),
  'agent-nested-with-locks': (id) => rest('delegator', id, 'Go.'),
  'agent-awaiting-approval': (id) => rest('sender', id, 'Go.'),
  'agent-committed': async (id) => answer(await rest('sender', id, 'Go.'), 'approve'),
  'agent-rolled-back': (id) => rest('quitter', id, 'Go.'),
  'agent-escalated': (id) => (targetOf(id).on('+b', fault.loseReply), rest('quitter', id, 'Go.')),
  'agent-continued-as-new': (id) => rest('reader', id, 'Go.'),
  async conversation(id) {
    await tasks.send('quitter', { id, messageId: '1', text: 'Go.' });
    await tasks.send('quitter', { id, messageId: '2', text: 'Again.' });
  },
};

/** Leaves out what tells of the machine. */
const scrubbed = (json) =>
  JSON.stringify(JSON.parse(json.replaceAll(hostname(), 'host')), (name, value) =>
    name === 'stackTrace' ? '' : value,
  );

const folder = new URL(`./histories/format-${FORMAT}/`, import.meta.url);
await rm(folder, { recursive: true, force: true });
await mkdir(folder);
const statuses = {};
try {
  for (const [id, play] of Object.entries(scenes)) {
    await play(id);
    const { state, steps, questions, decisions, outcome } = await tasks.get(id).wait();
    statuses[id] = { state, steps, questions, decisions, outcome };
    const runs = [];
    for (let runId; runs.length === 0 || runId;) {
      runs.unshift(await temporal.workflow.getHandle(id, runId).fetchHistory());
      runId = runs[0].events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
    }
    for (const [index, run] of runs.entries()) {
      await writeFile(new URL(`${id}.${index + 1}.json`, folder), scrubbed(historyToJSON(run)));
    }
  }
  await writeFile(new URL('statuses.json', folder), JSON.stringify(statuses));
} finally {
  await Promise.all([worker.shutdown(), tasks.close(), temporal.connection.close()]);
  await stop();
  await rm(scratch, { recursive: true });
}
