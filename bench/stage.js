import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { startDevServer } from 'backstitch/worker';
import pidusage from 'pidusage';

// The exit handlers end the server, and the children end with their parent.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

/** The CPU time of a process so far, in milliseconds, and its resident memory, in megabytes. */
export async function usageOf({ pid }) {
  const { ctime, memory } = await pidusage(pid);
  return { cpu: ctime, megabytes: memory / 1e6 };
}

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];

const AS_IN_PRODUCTION = {
  // The dev server would otherwise read its search attributes from the database at every use,
  'system.forceSearchAttributesCacheRefreshOnRead': false,
  // and scan its timers ten times a second.
  'history.timerProcessorMaxTimeShift': '1s',
};

/** A dev server on an empty database, on which `work` can start contenders. */
export async function onStage(dynamicConfig, work) {
  const folder = mkdtempSync(join(tmpdir(), 'backstitch-bench-'));
  const database = join(folder, 'temporal.db');
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const server = await startDevServer({
    database,
    port: 0,
    uiPort: 0,
    dynamicConfig: { ...AS_IN_PRODUCTION, ...dynamicConfig },
    progress() {},
  });
  const { address } = server;
  const temporal = new Client({ connection: await Connection.connect({ address }) });
  const children = [];

  async function start(name, roles, env) {
    const logFile = join(folder, `${children.length}.log`);
    const log = openSync(logFile, 'w');
    const argument = JSON.stringify({ name, roles, place: { address, taskQueue: name } });
    const child = fork(new URL('./child.js', import.meta.url), [argument], {
      stdio: ['ignore', log, log, 'ipc'],
      env: { ...process.env, ...env },
    });
    children.push(child);
    const ended = once(child, 'exit').then(() => {
      throw new Error(`A process of ${name} ended. Its last words:\n${readFileSync(logFile, 'utf8').slice(-3000)}`);
    });
    const answer = async () => (await Promise.race([once(child, 'message'), ended]))[0];
    await answer();
    const ask = (request, given) => (child.send({ request, ...given }), answer());
    return { pid: child.pid, logFile, ask, kill: () => child.kill('SIGKILL') };
  }

  try {
    return await work({ server, temporal, database, start });
  } finally {
    for (const child of children) child.kill('SIGKILL');
    await temporal.connection.close();
    await server.stop();
  }
}

/** The size of a task's history, over all its runs. */
export async function historyOf(temporal, workflowId) {
  const size = { events: 0, bytes: 0 };
  let runId;
  do {
    const { historyLength, historySize, raw } = await temporal.workflow.getHandle(workflowId, runId).describe();
    size.events += historyLength;
    size.bytes += historySize;
    const request = { namespace: 'default', execution: raw.workflowExecutionInfo.execution, maximumPageSize: 1 };
    const { history } = await temporal.workflowService.getWorkflowExecutionHistory(request);
    runId = history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  } while (runId);
  return size;
}
