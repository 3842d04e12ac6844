import { displayOf, mayStand, standingLabel } from '../core/display.js';
import { inWords } from '../core/text.js';
import { stepOf, type Ledger } from '../core/ledger.js';
import { resourcesThat } from '../core/locks.js';
import { isForOperator, type Question } from '../core/questions.js';
import { stateOf } from '../core/task-state.js';
import type { Step } from '../core/step.js';
import type { Json } from '../core/values.js';
import { viewOf } from '../core/view.js';
import { meaningOf, signalFor } from '../protocol/instructions.js';
import { DECISION_SIGNAL } from '../protocol/names.js';
import { code, escaped, table } from '../protocol/markdown.js';

/** The Web UI sends a page to its own server in a URL, so it has to stay short. */
const MAX_ROWS = 20;
const MAX_QUESTIONS = 3;

const brief = (value: Json | undefined, length = 40) =>
  value === undefined ? '' : code(JSON.stringify(value), length);

/** What the Web UI shows of a task. */
export function pageOf(ledger: Ledger): string {
  const questions = [...ledger.open.values()].filter(isForOperator);
  const steps = ledger.steps.map(viewOf);
  const reason = ledger.reason && displayOf(ledger).reason(ledger.reason);
  const [awaited] = resourcesThat('waiting', ledger);
  const standing = steps.filter(mayStand);
  const listed = standing.slice(-MAX_ROWS).map((step) => escaped(standingLabel(step)));
  return [
    `### ${escaped(ledger.began.name)}: ${ledger.began.dryRun ? 'a dry run, in which nothing is written' : inWords(stateOf(ledger))}`,
    awaited &&
      `**Waits for the lock of** ${escaped(displayOf(ledger).text(awaited))}. \`backstitch show\` names its holder.`,
    reason && `**Why it stopped:** ${escaped(reason.message, 400)}`,
    steps.length > 0 && ledgerTable(ledger, questions),
    more(steps.length - MAX_ROWS, 'steps'),
    `**Still applied, or maybe so:** ${listed.join('; ') || 'nothing'}.`,
    more(standing.length - MAX_ROWS, 'steps that are applied'),
    ...questions.slice(0, MAX_QUESTIONS).map((question) => questionPage(ledger, question)),
    more(questions.length - MAX_QUESTIONS, 'questions'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function questionPage(ledger: Ledger, asked: Question): string {
  const display = displayOf(ledger);
  const { message, problem, kind, actions } = display.question(asked);
  const input = display.value(stepOf(ledger, asked.step).input);
  const shown = brief(input, 1000);
  const warning =
    kind === 'approval' && shown.endsWith('…`')
      ? ' **These are cut short. Read them in `backstitch show` first.**'
      : '';
  return [
    `### Needs a person: ${inWords(kind)}`,
    escaped(message, 700),
    problem && `**Last error:** ${escaped(`${problem.message}${problem.code ? ` (${problem.code})` : ''}`, 400)}`,
    shown && `**Arguments:** ${shown}${warning}`,
    `Choose More Actions, Send a Signal, \`${DECISION_SIGNAL}\`. Paste one of these, with your name and reason:`,
    ...actions.map(
      (action) => `*${escaped(meaningOf(asked, action))}* \`${JSON.stringify(signalFor(asked, action))}\``,
    ),
    actions.includes('applied') && 'With `applied`, add `"output"`: what the tool would have returned.',
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** The steps in question, and then the latest. */
function ledgerTable(ledger: Ledger, questions: Question[]): string {
  const display = displayOf(ledger);
  const inQuestion = ({ step }: Step) => Number(questions.slice(0, MAX_QUESTIONS).some((each) => each.step === step));
  const shown = ledger.steps.toSorted((a, b) => inQuestion(a) - inQuestion(b)).slice(-MAX_ROWS);
  return table(
    ['Step', 'Tool', 'State', 'Arguments', 'Result'],
    shown
      .sort((a, b) => a.step - b.step)
      .map((step) => display.step(step))
      .map(({ step, tool, state, input, output, problem, why }) => [
        `${step}`,
        escaped(tool),
        state,
        brief(input),
        output === undefined ? escaped(problem?.code ?? problem?.message ?? why ?? '', 40) : brief(output),
      ]),
  );
}

const more = (count: number, what: string) => count > 0 && `\`backstitch show\` has ${count} more ${what}.`;
