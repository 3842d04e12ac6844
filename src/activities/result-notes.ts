import { LIMITS } from '../core/limits.js';
import { asJsonText } from '../core/readable.js';
import { clip, messageOf } from '../core/text.js';
import type { Notes } from '../core/transcript.js';
import { encode, encodeResult, isLost, isRecord, type Encoded } from '../core/values.js';
import { Rejected } from './errors.js';
import type { LoadedTool } from './load-tool.js';
import { withTimeLimit } from './time-limit.js';

const EXCERPT_LENGTH = 4000;

/** It comes on top of the attempt's time limit, and has to fit in the margin that the server is given. */
const SHOW_TIMEOUT = 1000;

interface Result {
  input: unknown;
  output: unknown;
  stored: Encoded;
  /** Summaries and entities are for a model. */
  forModel: boolean;
}

/**
 * What a tool says of its own result. It throws only where the tool's check finds that the target said no: trouble in
 * any of these functions must not make a landed write look failed.
 */
export async function notesOn(
  tool: LoadedTool,
  { input, output, stored, forModel }: Result,
): Promise<Notes | undefined> {
  const notes: Notes = {};
  const guarded = <T>(name: string, action: () => T): T | undefined => {
    try {
      const value = action();
      if (!isRecord(value) || typeof value.then !== 'function') return value;
      Promise.resolve(value).catch(() => undefined);
      throw new Error('it must not be async');
    } catch (error) {
      notes.warning ??= clip(`The tool's ${name} failed on this result: ${messageOf(error)}`, 500);
      return undefined;
    }
  };
  const { check, summarize, showModel, entities } = tool;

  const verdict = check && guarded('check', () => check(output, input));
  const { error, code, warning } = Object(verdict) as Partial<Record<string, string>>;
  if (error) throw new Rejected(messageOf(error), { code });
  if (warning) notes.warning = messageOf(warning, 500);
  else if (verdict === 'empty') notes.empty = true;
  else if (typeof verdict === 'string' || (verdict as unknown) === false)
    notes.warning = `The tool's check said: ${messageOf(verdict, 450)}`;

  if (forModel && showModel) {
    try {
      notes.summary = shortened(await withTimeLimit(SHOW_TIMEOUT, undefined, () => showModel(output, input)));
    } catch {
      // Without the error, which may quote what the model must not see.
      notes.summary = 'The result cannot be shown.';
    }
  } else if (forModel && summarize) {
    const summary = guarded('summarize', () => summarize(output, input));
    notes.summary = guarded('summarize', () => encode(summary, { maxBytes: LIMITS.summaryBytes }));
  } else if (forModel && isLost(stored)) {
    notes.summary = guarded(
      'result',
      () => `Too large to keep. It begins: ${clip(asJsonText(output), EXCERPT_LENGTH)}`,
    );
  }
  if (forModel && entities && !notes.empty) {
    const declared = guarded('entities', () => entities(output, input));
    const named = Object.entries(declared ?? {}).flatMap(([name, value]): [string, string | number][] =>
      typeof value === 'number' || (typeof value === 'string' && value.length <= 200) ? [[clip(name, 64), value]] : [],
    );
    notes.entities = Object.fromEntries(named.slice(0, 10));
  }
  return Object.keys(notes).length > 0 ? notes : undefined;
}

function shortened(shown: unknown): Encoded {
  const encoded = encodeResult(shown, LIMITS.summaryBytes);
  return isLost(encoded) ? `Too large to show. It begins: ${clip(asJsonText(shown), EXCERPT_LENGTH)}` : encoded;
}
