import assert from 'node:assert/strict';
import { historyOf, usageOf } from './stage.js';

/** Runs one load, checks its effects at the target, and says what it cost. */
export async function measure({ server, temporal }, { worker, client }, load) {
  const { job, count } = load;
  const processes = [server, ...new Set([worker, client])];
  const snapshot = async () => ({
    effects: await worker.ask('effects'),
    cpu: await Promise.all(processes.map(async (each) => (await usageOf(each)).cpu)),
  });
  const before = await snapshot();
  const { prefix, latencies, seconds } = await client.ask('load', load);
  const after = await snapshot();

  const calls = (letter) => count * (job.calls.split(letter).length - 1);
  const expected = { reads: calls('r'), writes: calls('w'), undos: job.fails ? calls('w') : 0 };
  for (const [effect, times] of Object.entries(expected)) {
    assert.equal(after.effects[effect] - before.effects[effect], times, `The target saw another number of ${effect}.`);
  }

  const [serverCpu, workerCpu, clientCpu = 0] = after.cpu.map((cpu, index) => (cpu - before.cpu[index]) / count);
  const size = await historyOf(temporal, `${prefix}-0`);
  return { prefix, perSecond: count / seconds, latencies, serverCpu, workerCpu: workerCpu + clientCpu, ...size };
}
