import { isRecord } from '../core/values.js';
import { loggedTools } from '../testing/logged-agent.js';
import { FINDINGS, loggedConversation, replay, type Caught } from '../testing/replay.js';
import { EXIT } from './exit-codes.js';
import { print, printJson, table } from './output.js';
import { readRecords } from './records.js';

interface Options {
  tools: string;
  writes?: string[];
  error: RegExp;
  json?: boolean;
}

const WORDS: Record<Caught['kind'], [key: string, words: string]> = {
  repeat: ['repeats', 'writes that repeated an earlier one'],
  invalid: ['invalidCalls', 'calls with invalid arguments'],
  mended: ['mendedCalls', 'calls whose arguments were mended'],
  loop: ['loopWarnings', 'warnings of a loop'],
  trip: ['breakerTrips', 'runs stopped by a breaker'],
  failed_write: ['failedWrites', 'failed writes that a run ended over'],
  replaced_write: ['replacedWrites', 'failed writes that were followed by another call of the tool'],
  no_result: ['unknownWrites', 'writes with no result in the log'],
  crash: ['crashed', 'runs that could not be played'],
};

const isMessageList = ([first]: unknown[]) => isRecord(first) && 'role' in first;

export async function replayLog(file: string, options: Options): Promise<number> {
  const tools = (await readRecords(options.tools, loggedTools)).flatMap(({ value }) => value);
  const writes = writesAmong(
    tools.map(({ name }) => name),
    options.writes,
  );
  const records = await readRecords(file, loggedConversation, isMessageList);
  const conversations = records.map(({ value: { id, messages } }, index) => ({
    id: `${id ?? `#${index + 1}`}`,
    messages,
  }));

  const counts = new Map<Caught['kind'], number>();
  const setting = {
    tools,
    isWrite: (tool: string) => writes.has(tool),
    isError: (result: string) => options.error.test(result),
  };
  for await (const caught of replay(conversations, setting)) {
    const { conversation, message, kind, tool, text } = caught;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    await (options.json
      ? printJson(caught)
      : print(`${conversation}, message ${message}: ${kind.replace('_', ' ')}${tool ? `, ${tool}` : ''}. ${text}`));
  }

  const calls = conversations.flatMap(({ messages }) =>
    messages.flatMap((beat) => (beat.role === 'assistant' ? beat.calls : [])),
  );
  const written = calls.filter(({ tool }) => writes.has(tool));
  const refusedWrites = written.filter(({ result = '' }) => setting.isError(result)).length;
  const totals = {
    conversations: conversations.length,
    toolCalls: calls.length,
    writes: written.length,
    refusedWrites,
  };
  const rows = FINDINGS.map((kind) => [...WORDS[kind], counts.get(kind) ?? 0] as const);
  if (options.json) await printJson({ ...totals, ...Object.fromEntries(rows.map(([key, , count]) => [key, count])) });
  else {
    const headline = `${totals.conversations} conversations, with ${calls.length} calls: ${written.length} writes, of which the target refused ${refusedWrites}.`;
    await print(
      counts.size > 0 && '',
      headline,
      ...table(
        ['count', 'caught'],
        rows.map(([, words, count]) => [count, words]),
      ),
    );
  }
  return counts.has('crash') ? EXIT.failed : EXIT.ok;
}

/** A pattern that matches nothing would quietly turn the checks of writes off. */
function writesAmong(names: string[], patterns: string[] = []): Set<string> {
  if (patterns.length === 0)
    console.error('With no --writes, every tool counts as a read, so no repeated or failed write is found.');
  return new Set(
    patterns.flatMap((pattern) => {
      const expression = new RegExp(`^${pattern.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '.*')}$`);
      const matching = names.filter((name) => expression.test(name));
      if (matching.length === 0) throw new Error(`--writes ${pattern} matches none of the tools: ${names.join(', ')}.`);
      return matching;
    }),
  );
}
