import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { createClient } from 'backstitch/client';
import { createWorker } from 'backstitch/worker';
import { pino } from 'pino';
import { connect } from '../../dist/protocol/connection.js';
import { targetOf, tools } from './target.js';

/** `workflows.ts`, bundled once for all tests. */
export const workflowBundle = { codePath: process.env.BACKSTITCH_TEST_BUNDLE };
export const operator = { by: 'on-call', reason: 'checked the target' };

/**
 * A worker and clients on the real server, with a task queue of their own. At the end, every history that the tests
 * made is replayed.
 */
export function useEngine(options = {}, { worker: withWorker = true } = {}) {
  const taskQueue = `test-${randomUUID()}`;
  const { dataConverter } = options;
  const ids = [];
  const workers = [];
  const engine = {
    taskQueue,
    logs: [],

    async startWorker(overrides = {}) {
      const logger = pino({}, { write: (line) => engine.logs.push(JSON.parse(line)) });
      const worker = await createWorker({ tools, workflowBundle, taskQueue, logger, ...options, ...overrides });
      workers.push(worker);
      void worker.run();
      return worker;
    },

    /** Has the workflow of a handle replayed too. */
    watched(handle) {
      if (!ids.includes(handle.id)) ids.push(handle.id);
      return handle;
    },

    /** A new id, and the target that its tools will act on. */
    newTask(id = `task-${randomUUID()}`) {
      ids.push(id);
      const start = (name, input, rest) => engine.tasks.start(name, { id, input, ...rest });
      return {
        id,
        target: targetOf(id),
        handle: engine.tasks.get(id),
        workflow: engine.temporal.workflow.getHandle(id),
        start,
        startWorkflow: (type, ...args) => engine.temporal.workflow.start(type, { workflowId: id, taskQueue, args }),
        async run(name, input, rest) {
          const handle = await start(name, input, rest);
          const outcome = await handle.result();
          // The workflow and a reader of its history must have come to the same ledger.
          expect((await handle.status()).outcome).toEqual({ ...outcome, transcript: undefined });
          return outcome;
        },
      };
    },
  };

  beforeAll(async () => {
    const { connection, namespace } = await connect({}, (settings) =>
      Connection.connect({ ...settings, channelArgs: { 'grpc.max_receive_message_length': -1 } }),
    );
    engine.temporal = new Client({ connection, namespace, dataConverter });
    engine.tasks = await createClient({ taskQueue, dataConverter });
    if (withWorker) await engine.startWorker();
  });

  afterAll(async () => {
    try {
      await Promise.all(workers.map((worker) => worker.shutdown()));
      expect(await replayFailures(engine.temporal, ids, dataConverter)).toEqual([]);
    } finally {
      await engine.tasks.close();
      await engine.temporal.connection.close();
    }
  }, 300_000);

  return engine;
}

async function replayFailures(temporal, ids, dataConverter) {
  const histories = [];
  for (const workflowId of ids) {
    const handle = temporal.workflow.getHandle(workflowId);
    let history = await handle.fetchHistory().catch(() => undefined);
    while (history?.events.some((event) => event.workflowTaskCompletedEventAttributes)) {
      histories.push({ workflowId, history });
      const earlier = history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
      history = earlier ? await temporal.workflow.getHandle(workflowId, earlier).fetchHistory() : undefined;
    }
    await handle.terminate().catch(() => undefined);
  }

  const failures = [];
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle, dataConverter }, histories)) {
    if (!error) continue;
    // Such a failure can be too rare to catch twice.
    const file = join(tmpdir(), `backstitch-history-${randomUUID()}.json`);
    writeFileSync(file, JSON.stringify(histories.filter((each) => each.workflowId === workflowId)));
    failures.push(`${workflowId}: ${error.message} (saved as ${file})`);
  }
  return failures;
}

/** The one question that the task comes to wait on. */
export async function questionOf(handle) {
  const { questions, state } = await handle.wait();
  expect({ state, questions: questions.length }).toEqual({ state: expect.any(String), questions: 1 });
  return questions[0];
}

export async function eventually(check) {
  for (const giveUpAt = Date.now() + 30_000; ; await sleep(25)) {
    const value = await check();
    if (value) return value;
    if (Date.now() > giveUpAt) throw new Error(`It never came true: ${check}`);
  }
}

/** All payloads and messages of a history, as text. */
export async function historyText(workflow) {
  const asText = (value) =>
    ArrayBuffer.isView(value)
      ? Buffer.from(value).toString()
      : typeof value === 'object' && value
        ? Object.values(value).map(asText).join(' ')
        : String(value);
  return asText(await workflow.fetchHistory());
}

export const statesOf = async (handle) => (await handle.status()).steps.map(({ state }) => state);

export async function runCount(temporal, id) {
  let count = 0;
  for (let runId = (await temporal.workflow.getHandle(id).describe()).runId; runId; count++) {
    const [started] = (await temporal.workflow.getHandle(id, runId).fetchHistory()).events;
    runId = started.workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  }
  return count;
}

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

export const stuckOf = async ({ tasks }, id) => (await collect(tasks.stuck())).filter(({ taskId }) => taskId === id);

export const questionWorkflowOf = (id, question) => `backstitch.question:${id.slice(0, 39)}…:${question.id}`;
