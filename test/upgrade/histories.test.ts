import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { bundleWorkflows } from 'backstitch/worker';
import { RunHistory } from '../../dist/client/history.js';
import { statusOf } from '../../dist/client/status.js';
import { FORMAT } from '../../dist/protocol/envelope.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });

let workflowBundle;
beforeAll(async () => {
  workflowBundle = await bundleWorkflows(new URL('./workflows.ts', import.meta.url));
});

describe.each(Array.from({ length: FORMAT }, (_, index) => index + 1))(
  'the stored histories of format %i',
  (format) => {
    const folder = new URL(`./histories/format-${format}/`, import.meta.url);
    const read = (file) => JSON.parse(readFileSync(new URL(file, folder), 'utf8'));
    const statuses = read('statuses.json');
    const runs = readdirSync(folder)
      .filter((file) => file !== 'statuses.json')
      .map((file) => ({ workflowId: file.split('.')[0], history: historyFromJSON(read(file)) }));

    test('replay', async () => {
      const errors = [];
      for await (const { error } of Worker.runReplayHistories({ workflowBundle }, runs)) errors.push(error?.message);
      expect(errors).toEqual(runs.map(() => undefined));
      expect(runs.filter(({ workflowId }) => workflowId === 'agent-continued-as-new')).toHaveLength(2);
      expect(new Set(Object.values(statuses).map(({ state }) => state))).toEqual(
        new Set(['committed', 'rolled_back', 'partial', 'escalated', 'awaiting_approval']),
      );
    });

    test.each(Object.keys(statuses))('give the status of %s as it was', async (id) => {
      const history = new RunHistory(new Client({ connection: Connection.lazy() }), id);
      await history.read(runs.findLast(({ workflowId }) => workflowId === id).history.events);
      expect(JSON.parse(JSON.stringify(statusOf(history, history.ledgers.all.at(-1))))).toMatchObject(statuses[id]);
    });
  },
);
