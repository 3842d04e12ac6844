import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cpus } from 'node:os';
import { Option, program } from 'commander';
import { z } from 'zod';
import { measure } from './measure.js';
import { onStage, percentile } from './stage.js';
import { AI_SDK, BARE, OURS, SETTINGS, WORKLOADS } from './workloads.js';

const count = (text) => z.coerce.number().int().min(1).parse(text);
const options = program
  .name('npm run bench --')
  .addOption(new Option('--setting <names...>').choices(Object.keys(SETTINGS)).default(['default']))
  .addOption(new Option('--workload <names...>').choices(Object.keys(WORKLOADS)))
  .option('--rounds <count>', 'the runs of which the median counts', count, 5)
  .option('--seconds <count>', 'about how long one run lasts, unless the model is slow', count, 8)
  .option('--concurrency <count>', 'tasks in flight', count, 32)
  .option('--json', "end with a line that holds the ratios: the first setting's, and each one's under `settings`")
  .parse()
  .opts();

const aiSdkFolder = new URL(`./${AI_SDK}/`, import.meta.url);
if (!existsSync(new URL('node_modules', aiSdkFolder))) {
  execFileSync('npm', ['ci', '--loglevel', 'error'], { cwd: aiSdkFolder, stdio: ['ignore', 2, 2] });
}

const median = (runs, figure) => percentile(runs.map(figure), 0.5);
const rounded = (value, digits = 0) => Number(value.toFixed(digits));

function summaryOf(runs) {
  const latencies = runs.flatMap((run) => run.latencies);
  return {
    'tasks/s': Number(median(runs, (run) => run.perSecond).toPrecision(3)),
    'p50 ms': rounded(percentile(latencies, 0.5)),
    'p99 ms': rounded(percentile(latencies, 0.99)),
    ...(runs[0].alone && { 'alone ms': rounded(median(runs, (run) => run.alone)) }),
    events: median(runs, (run) => run.events),
    bytes: median(runs, (run) => run.bytes),
    'server CPU ms': rounded(median(runs, (run) => run.serverCpu)),
    'worker CPU ms': rounded(median(runs, (run) => run.workerCpu)),
  };
}

/** Warms a contender up, and gives the load of each of its runs. */
async function loadFor(stage, contender, { job, isAboutSize }, modelDelay) {
  if (isAboutSize) return { job, count: 1, concurrency: 1 };
  const { concurrency, seconds } = options;
  let count = concurrency;
  for (let pass = 0; pass < 3; pass++) {
    const { perSecond } = await measure(stage, contender, { job, count, concurrency });
    count = concurrency * Math.ceil((perSecond * seconds) / concurrency);
  }
  return { job: { ...job, modelDelay }, count: modelDelay ? concurrency : count, concurrency };
}

/** The contenders take turns, and each round begins with another. */
async function contest(stage, contenders, workload, modelDelay) {
  const entrants = [];
  for (const contender of contenders)
    entrants.push({ contender, load: await loadFor(stage, contender, workload, modelDelay), runs: [] });
  const isQuick = !workload.isAboutSize && !modelDelay;
  for (let round = 0; round < options.rounds; round++) {
    for (const turn of entrants.keys()) {
      const { contender, load, runs } = entrants[(round + turn) % entrants.length];
      const run = await measure(stage, contender, load);
      const alone = isQuick ? await measure(stage, contender, { ...load, count: 5, concurrency: 1 }) : undefined;
      runs.push({ ...run, alone: alone && percentile(alone.latencies, 0.5) });
    }
  }
  return Object.fromEntries(entrants.map(({ contender, runs }) => [contender.name, summaryOf(runs)]));
}

/** Each workload gets a new server, since the dev server slows down as it holds more tasks. */
const resultsOf = (workload, { dynamicConfig, remoteClient, modelDelay, env, withBare }) =>
  onStage(dynamicConfig, async (stage) => {
    async function contender(name) {
      const roles = remoteClient ? ['worker'] : ['worker', 'client'];
      const worker = await stage.start(name, roles, name === BARE ? { TUNED: '1' } : env);
      return { name, worker, client: remoteClient ? await stage.start(name, ['client']) : worker };
    }
    const names = [OURS, ...Object.keys(workload.ratios), ...(withBare ? [BARE] : [])];
    return contest(stage, await Promise.all(names.map(contender)), workload, modelDelay);
  });

async function ratiosIn(setting) {
  const ratios = {};
  for (const name of SETTINGS[setting].workloads.filter((each) => options.workload?.includes(each) ?? true)) {
    const workload = WORKLOADS[name];
    const results = await resultsOf(workload, SETTINGS[setting]);
    console.log(`\n${setting}: ${name}`);
    console.table(results);
    const ratio = (ours, theirs) =>
      rounded(workload.isAboutSize ? theirs.bytes / ours.bytes : ours['tasks/s'] / theirs['tasks/s'], 2);
    for (const [other, key] of Object.entries(workload.ratios)) {
      ratios[key] = ratio(results[OURS], results[other]);
      if (results[BARE]) ratios[`${key}IfBare`] = ratio(results[BARE], results[other]);
    }
  }
  return ratios;
}

console.log(`Node ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}. The model is scripted.`);
const settings = {};
for (const name of options.setting) settings[name] = await ratiosIn(name);
console.table(settings);
if (options.json) console.log(JSON.stringify({ ...settings[options.setting[0]], settings }));
