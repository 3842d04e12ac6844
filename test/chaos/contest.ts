import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { addCounts, audit } from '../support/audit.js';
import { startCluster } from './cluster.js';
import { planOf, ROUND } from './plan.js';
import { startTargets } from './targets.js';

const TASKS_PER_ROUND = 25;

/** Enough for a blow of each kind. */
const FEWEST_ROUNDS = 3;

/** A task that has no outcome this long after the last blow is unfinished. */
const TIME_TO_FINISH = 300_000;

/** Runs the tasks of one contender under the faults of a seed, and audits the targets. */
export async function runContender(contender, { tasks, seed }) {
  const folder = await mkdtemp(join(tmpdir(), 'backstitch-chaos-'));
  const targets = await startTargets(seed);
  const cluster = await startCluster(folder, contender.workerScript, { TARGET_URL: targets.url });
  const client = await contender.connect(cluster.address, targets);
  const plans = Array.from({ length: tasks }, (_, index) => planOf(seed, index));
  const rounds = Math.max(FEWEST_ROUNDS, Math.ceil(tasks / TASKS_PER_ROUND));
  const results = new Map();
  const lastErrors = new Map();
  const over = new AbortController();

  // The server is sometimes down, so a caller tries again.
  async function insist(plan, action) {
    while (!over.signal.aborted) {
      try {
        return await action(plan);
      } catch (error) {
        lastErrors.set(plan.id, error.message);
        await sleep(500);
      }
    }
  }

  let blows;
  try {
    const finished = plans.map(async (plan, index) => {
      await sleep(((index % rounds) + 1) * ROUND - plan.headStart);
      await insist(plan, client.start);
      if (plan.cancelAfter !== undefined) void sleep(plan.cancelAfter).then(() => insist(plan, client.cancel));
      results.set(plan.id, await insist(plan, client.finish));
    });
    blows = await cluster.batter(seed, rounds);
    await Promise.race([Promise.all(finished), sleep(TIME_TO_FINISH, undefined, { ref: false })]);
  } finally {
    over.abort();
    await cluster.stop();
    await Promise.all([targets.stop(), client.close()]);
    await rm(folder, { recursive: true });
  }

  const totals = { tasks, duplicates: 0, orphans: 0, falseOutcomes: 0, unfinished: 0, escalations: 0 };
  const endings = { committed: 0, rolled_back: 0, partial: 0 };
  const findings = [];
  for (const { id } of plans) {
    const result = results.get(id);
    const counts = result ? auditOf(result, targets.effectsOf(id)) : { unfinished: 1 };
    addCounts(totals, counts);
    if (result) endings[result.status]++;
    if (!result || counts.duplicates || counts.falseOutcomes) {
      findings.push(
        `${id}: ${result?.status ?? `unfinished (${lastErrors.get(id)})`}, ${targets.effectsOf(id).join(' ')}`,
      );
    }
  }
  return { totals, endings, blows, findings };
}

/** A write that was handed to a person as doubtful is not held against the outcome. */
function auditOf({ claimed, unsure, escalations }, effects) {
  const sure = (name) => !unsure.includes(name);
  const judged = effects.filter((effect) => sure(effect.slice(1)));
  return { ...audit(judged, claimed.filter(sure)), escalations };
}
