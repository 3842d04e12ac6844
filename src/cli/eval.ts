import { Readable } from 'node:stream';
import { NO_LOG } from '../activities/log.js';
import { Registry } from '../activities/registry.js';
import { DEFAULT_VARIANT } from '../activities/variants.js';
import { messageOf } from '../core/text.js';
import { caseSchema } from '../testing/cases.js';
import { prepareCase, type CaseResult } from '../testing/evaluate.js';
import { EXIT } from './exit-codes.js';
import { workerOptionsIn } from './modules.js';
import { indented, print, printJson, table } from './output.js';
import { readRecords } from './records.js';

interface Options {
  agent?: string;
  variant?: string;
  against?: string;
  threshold: number;
  concurrency: number;
  json?: boolean;
}

export async function evaluate(module: string, file: string, options: Options): Promise<number> {
  const { variant = DEFAULT_VARIANT, against, threshold } = options;
  const cases = await readRecords(file, caseSchema);
  const registry = await Registry.load(await workerOptionsIn(module), NO_LOG);

  // All are checked before any model is called.
  const trials = [];
  for (const name of against === undefined ? [variant] : [against, variant]) {
    const runs = [];
    for (const { value, line } of cases) {
      const given = { ...value, name: value.name ?? `line ${line}`, agent: options.agent ?? value.agent };
      runs.push(
        await prepareCase(registry, given, name).catch((cause: unknown) => {
          throw new Error(`${file}, line ${line}: ${messageOf(cause)}`, { cause });
        }),
      );
    }
    trials.push({ name, runs });
  }
  const reports = [];
  // With room for every result, one slow case does not hold up the rest.
  const pool = { concurrency: options.concurrency, highWaterMark: cases.length };
  for (const { name, runs } of trials) {
    const results = Readable.from(runs).map((run: () => Promise<CaseResult>) => run(), pool);
    reports.push(reportOn(name, (await results.toArray()) as CaseResult[]));
  }

  const [own, other] = reports.reverse() as [Report, Report?];
  const unasked = own.unasked + (other?.unasked ?? 0);
  const passed = unasked === 0 && own.passRate >= threshold;
  await (options.json ? printJson({ ...own, against: other, threshold, ok: passed }) : print(...linesOf(own, other)));
  if (unasked > 0)
    throw new Error(`The model could not be asked ${unasked} times, so the figures say nothing of the agent.`);
  if (!passed)
    console.error(`The pass rate of ${percent(own.passRate)} is under the threshold of ${percent(threshold)}.`);
  return passed ? EXIT.ok : EXIT.underThreshold;
}

function scoreOf(results: CaseResult[]) {
  const sum = (count: (result: CaseResult) => number | boolean) =>
    results.reduce((total, result) => total + Number(count(result)), 0);
  const [passed, calls] = [sum(({ failure }) => failure === undefined), sum((result) => result.calls)];
  return {
    cases: results.length,
    passed,
    unasked: sum(({ unasked = false }) => unasked),
    passRate: passed / results.length,
    selectionAccuracy: sum(({ selected }) => selected) / results.length,
    firstPassValidity: calls > 0 ? sum(({ valid }) => valid) / calls : null,
  };
}

function reportOn(variant: string, results: CaseResult[]) {
  const tools = [...new Set(results.flatMap((result) => result.tools))].sort().map((tool) => {
    const own = results.filter((result) => result.tools.includes(tool));
    return {
      tool,
      ...scoreOf(own),
      failures: own.flatMap(({ name, failure }) => (failure === undefined ? [] : [{ name, failure }])),
    };
  });
  return { variant, ...scoreOf(results), tools };
}

type Report = ReturnType<typeof reportOn>;

/** Rounded down, so that nothing short of all reads as 100%. */
const percent = (share: number | null) => (share === null ? '-' : `${Math.floor(share * 1000 + 1e-9) / 10}%`);

function linesOf(own: Report, other?: Report): string[] {
  const rowsOf = (report: Report) => [...report.tools, { ...report, tool: 'all' }];
  const rows = rowsOf(own).map((row, index) => {
    const before = other && rowsOf(other)[index];
    const cell = (field: 'selectionAccuracy' | 'firstPassValidity' | 'passRate') =>
      `${before ? `${percent(before[field])} → ` : ''}${percent(row[field])}`;
    const change = !before || before.passed === row.passed ? '' : row.passed < before.passed ? 'worse' : 'better';
    return [row.tool, row.cases, cell('selectionAccuracy'), cell('firstPassValidity'), cell('passRate'), change];
  });
  const failures = own.tools
    .filter(({ failures }) => failures.length > 0)
    .flatMap(({ tool, failures }) => [
      `Failures where ${tool} was expected:`,
      ...indented(failures.map(({ name, failure }) => `${name}: ${failure}`)),
      '',
    ]);
  const heading = other ? [`${other.variant} → ${own.variant}`] : [];
  return [...failures, ...heading, ...table(['expected', 'cases', 'selected', 'valid at first', 'passed', ''], rows)];
}
