import { setTimeout as sleep } from 'node:timers/promises';
import type { LoadedAgent } from '../activities/load-agent.js';
import { NO_LOG } from '../activities/log.js';
import type { Registry } from '../activities/registry.js';
import { think } from '../activities/think.js';
import { validate } from '../activities/validate.js';
import { DEFAULT_VARIANT, variantsOf } from '../activities/variants.js';
import type { Began } from '../core/entries.js';
import { retryDelay } from '../core/policy.js';
import type { ThinkRequest, Thought } from '../core/ports.js';
import { readable } from '../core/readable.js';
import type { Context } from '../core/types.js';
import { decode, isRecord } from '../core/values.js';
import { transcriptOf, type Case, type ExpectedCall } from './cases.js';

interface MadeCall {
  tool: string;
  /** As the model wrote them, and as the schema made them. */
  args: unknown[];
  isRead: boolean;
  mended: boolean;
  invalid?: string;
}

export interface CaseResult {
  name: string;
  /** The expected tools. */
  tools: string[];
  /** It called them all, and no other that writes. */
  selected: boolean;
  calls: number;
  /** The calls whose arguments needed neither mending nor repair. */
  valid: number;
  /** The model could not be asked. */
  unasked?: true;
  /** Absent if it passed. */
  failure?: string;
}

const REPLY = '(a reply)';

/** These speak to the user, as plain text does. */
const REPLIES = ['finish', 'ask_user'];

/** Checks a case against its agent, and returns the function that runs it: one call of the model, and none of any tool. */
export async function prepareCase(
  registry: Registry,
  given: Case,
  variant = DEFAULT_VARIANT,
): Promise<() => Promise<CaseResult>> {
  const names = [...registry.agents.keys()];
  const agent = registry.agents.get(given.agent ?? (names.length === 1 ? names.join() : ''));
  if (!agent)
    throw new Error(`It has to name its \`agent\`, or --agent has to, as one of: ${names.join(', ') || 'none'}.`);
  const stray = given.expect.find(({ tool }) => tool !== null && !agent.tools.has(tool) && !agent.builtIns.has(tool));
  if (stray)
    throw new Error(`It expects "${stray.tool}", and the agent's tools are: ${[...agent.tools.keys()].join(', ')}.`);
  for (const { tool, args = {} } of given.expect) {
    const { properties, additionalProperties } = agent.tools.get(tool ?? '')?.offer.inputSchema ?? {};
    const unknown =
      properties && !additionalProperties && Object.keys(args).find((name) => !Object.hasOwn(properties, name));
    if (unknown)
      throw new Error(
        `It expects "${unknown}", and the arguments of ${tool} are: ${Object.keys(properties).join(', ')}.`,
      );
  }
  const context = await validate(registry.context, () => given.context ?? {});
  if (context.error !== undefined) throw new Error(`Its context is not valid: ${context.error}.`);
  if (variant !== DEFAULT_VARIANT) {
    const variants = [...(await variantsOf(agent, decode(context.value) as Context)).keys()];
    if (!variants.includes(variant))
      throw new Error(`Its agent has no variant "${variant}", only: ${[DEFAULT_VARIANT, ...variants].join(', ')}.`);
  }

  const origin = { namespace: 'eval', workflowId: given.name, runId: '', ordinal: 1 };
  const began: Began = {
    type: 'began',
    name: agent.name,
    agent: true,
    origin,
    context: context.value,
    at: 0,
    dryRun: true,
    variant,
  };
  const transcript = transcriptOf(given.messages);
  const request = {
    began,
    nextStep: 1,
    known: [],
    turn: 1,
    conversation: true,
    transcript,
    groups: groupsFor(agent, given),
    repairing: [],
  };
  return async () => judge(given, agent, await ask(registry, agent, request));
}

/** A case is about the choice of a tool, so that tool's group is open, like those of the calls before. */
function groupsFor({ tools }: LoadedAgent, { messages, expect }: Case): string[] {
  const called = [...messages.flatMap((beat) => (beat.role === 'assistant' ? beat.calls : [])), ...expect];
  return called.flatMap(({ tool }) => tools.get(tool ?? '')?.group ?? []);
}

async function ask(registry: Registry, { plan }: LoadedAgent, request: ThinkRequest): Promise<Thought> {
  for (let tries = 1; ; tries++) {
    const thought = await think({ registry, log: NO_LOG }, request);
    const delay =
      'failure' in thought && thought.retryable
        ? retryDelay(plan.modelRetry, tries, Math.random(), thought.retryAfter)
        : undefined;
    if (delay === undefined) return thought;
    await sleep(delay);
  }
}

function judge({ name, expect }: Case, agent: LoadedAgent, thought: Thought): CaseResult {
  const tools = [...new Set(expect.map(({ tool }) => tool ?? REPLY))];
  if ('failure' in thought)
    return { name, tools, selected: false, calls: 0, valid: 0, unasked: true, failure: thought.failure };
  const made = callsIn(thought, agent);
  const counts = { calls: made.length, valid: made.filter(({ mended, invalid }) => !mended && !invalid).length };
  const choices =
    made.length > 0 || !thought.reply.finalText ? made : [{ tool: 'finish', args: [], isRead: false, mended: false }];

  const isOf = ({ tool }: ExpectedCall, call: MadeCall) =>
    tool === null ? REPLIES.includes(call.tool) : call.tool === tool;
  const rest: MadeCall[] = [...choices];
  const pairs = expect.map((wanted) => {
    const right = rest.findIndex((call) => isOf(wanted, call) && !problemOf(wanted, call));
    const place = right < 0 ? rest.findIndex((call) => isOf(wanted, call)) : right;
    return { wanted, call: place < 0 ? undefined : rest.splice(place, 1)[0] };
  });
  const selected = pairs.every(({ call }) => call) && rest.every(({ isRead }) => isRead);
  const did =
    made.length > 0
      ? `called ${made.map(({ tool }) => tool).join(', ')}`
      : choices.length > 0
        ? 'replied'
        : 'gave nothing';
  const failure = selected
    ? pairs.map(({ wanted, call }) => call && problemOf(wanted, call)).find(Boolean)
    : `The model ${did}.`;
  return { name, tools, selected, ...counts, failure };
}

function callsIn({ reply, entries }: Extract<Thought, { reply: unknown }>, { tools }: LoadedAgent): MadeCall[] {
  const written = (reply.content as { toolCallId?: string; input?: unknown }[]).filter(({ toolCallId }) => toolCallId);
  return reply.calls.map((call, index) => {
    const called = 'step' in call ? entries.find(({ step }) => step === call.step) : undefined;
    const problem = 'problem' in call ? call.problem : called?.problem;
    return {
      tool: call.name,
      args: [written[index]?.input, ...(called?.input === undefined ? [] : [readable(called.input)])],
      isRead: tools.get(call.name)?.policy.effect === 'read',
      mended: called?.mended !== undefined,
      invalid: problem?.kind === 'invalid' ? problem.message : undefined,
    };
  });
}

function problemOf({ args = {} }: ExpectedCall, call: MadeCall): string | undefined {
  if (call.invalid) return call.invalid;
  const fieldOf = (given: unknown, field: string) => (Object(given) as Record<string, unknown>)[field];
  const [field, value] =
    Object.entries(args).find(([name, wanted]) => !call.args.some((given) => fits(wanted, fieldOf(given, name)))) ?? [];
  if (field === undefined) return undefined;
  return `${field}: expected ${JSON.stringify(value)}, and got ${JSON.stringify(fieldOf(call.args.at(-1), field)) ?? 'nothing'}.`;
}

/** An object may have more fields than are expected, at any depth. */
function fits(wanted: unknown, given: unknown): boolean {
  if (Array.isArray(wanted))
    return Array.isArray(given) && wanted.length === given.length && wanted.every((item, at) => fits(item, given[at]));
  if (!isRecord(wanted)) return wanted === (given ?? null);
  return isRecord(given) && Object.entries(wanted).every(([name, field]) => fits(field, given[name]));
}
