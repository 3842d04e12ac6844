import type { TaskEvent } from '../../client/events.js';
import { failed, queued, returned, skipped } from '../../core/agent/results.js';
import { asJsonText } from '../../core/readable.js';
import { HIDDEN } from '../../core/redactor.js';
import type { Shown } from '../../core/transcript.js';
import { isRecord, type Json } from '../../core/values.js';
import { printJson } from '../output.js';
import type { Session } from '../session.js';

type StepEvent = Extract<TaskEvent, { type: 'step' }>;

/** What was said, or the calls of one turn of the model's, each as it was first answered. */
type Item = { role: 'user' | 'assistant'; text: string; byModel?: boolean } | Map<number, StepEvent>;

/** Prints a turn of a task's model as a case for `eval`. */
export async function printCase(
  { tasks }: Session,
  id: string,
  options: { step?: number; all?: boolean; reveal?: boolean },
): Promise<void> {
  const items: Item[] = [];
  const turns = new Map<string, Map<number, StepEvent>>();
  const answers = new Map<string, StepEvent>();
  let task: { name: string; context: unknown; count: number } | undefined;
  for await (const event of tasks.get(id).auditTrail({ redacted: !options.reveal })) {
    if (event.type === 'task' && event.again) break;
    if (event.type === 'task') task = { ...event, count: (task?.count ?? 0) + 1 };
    else if (event.type === 'message') items.push(event);
    else if (event.type === 'reply')
      items.push({
        role: 'assistant',
        text: event.reply.text,
        byModel: ['final', 'question'].includes(event.reply.kind),
      });
    else if (event.type === 'step' && isModelsOwn(event)) {
      const key = `${task?.count} ${event.step.turn}`;
      const turn = turns.get(key) ?? new Map<number, StepEvent>();
      if (!turns.has(key)) items.push(turn);
      turns.set(key, turn);
      if (isAnswered(turn.get(event.step.step))) continue;
      // A call that was not run again has the answer of the one that was.
      const source = answers.get(`${task?.count} ${event.from}`) ?? event;
      const { state, output, warning } = source.step;
      const answer = { ...source, from: event.from, step: { ...event.step, state, output, warning } };
      answers.set(`${task?.count} ${event.step.step}`, answer);
      turn.set(event.step.step, answer);
    }
  }

  const all = [...turns.values()];
  const writes = (turn: Map<number, StepEvent>) => [...turn.values()].some(({ step }) => step.effect !== 'read');
  const { step } = options;
  const one = step === undefined ? (all.findLast(writes) ?? all.at(-1)) : all.findLast((turn) => turn.has(step));
  const isTurn = (item: Item, index: number) => {
    const before = items[index - 1];
    return item instanceof Map || (item.byModel && (before instanceof Map || before?.role === 'user'));
  };
  const chosen = options.all ? items.filter(isTurn) : one ? [one] : [];
  if (chosen.length === 0) {
    const which = step === undefined ? '' : ` as step ${step}`;
    throw new Error(`The model of task "${id}" made no valid call${which}. Those of a nested agent do not count.`);
  }
  for (const turn of chosen) {
    const calls = turn instanceof Map ? callsOf(turn) : [];
    const messages = items.slice(0, items.indexOf(turn)).flatMap(messagesOf);
    const made = calls.map(({ step }) => ({ tool: step.tool, args: withoutRedacted(step.input) }));
    await printJson({
      name: `${id}, ${calls[0] ? `step ${calls[0].step.step}` : `the reply after message ${messages.length}`}`,
      agent: task?.name,
      context: task?.context,
      messages,
      expect: made.length > 0 ? made : [{ tool: null }],
    });
  }
}

const isModelsOwn = ({ step }: StepEvent) =>
  step.turn !== undefined && step.within === undefined && step.input !== undefined;

const isAnswered = (event?: StepEvent) => event && !['sending', 'unknown'].includes(event.step.state);

const callsOf = (turn: Map<number, StepEvent>) => [...turn.values()].sort((a, b) => a.step.step - b.step.step);

function messagesOf(item: Item): object[] {
  if (!(item instanceof Map)) return [{ role: item.role, content: item.text }];
  const calls = callsOf(item);
  const idOf = ({ step }: StepEvent) => `call_${step.step}`;
  const made = calls.map((call) => ({
    id: idOf(call),
    type: 'function',
    function: { name: call.step.tool, arguments: asJsonText(call.step.input) },
  }));
  return [
    { role: 'assistant', content: null, tool_calls: made },
    ...calls.map((call) => ({ role: 'tool', tool_call_id: idOf(call), content: asJsonText(shownOf(call)) })),
  ];
}

/** As the model saw it, except that a long result is not cut into pages. */
function shownOf({ step, from, empty, result = step.output }: StepEvent): Shown {
  if (step.state === 'held') return queued(from);
  if (step.state === 'unsent') return skipped(step.why ?? '');
  if (step.state === 'failed' && step.problem) return failed(step.problem);
  const whole = JSON.parse(asJsonText(result)) as Json;
  return { ...returned({ ...step, from, empty }, whole), result: whole, warning: step.warning };
}

/** No model could give such a value. */
const withoutRedacted = (input: unknown) =>
  isRecord(input)
    ? Object.fromEntries(Object.entries(input).filter(([, value]) => !asJsonText(value).includes(HIDDEN)))
    : undefined;
