import type { LockView } from '../client/locks.js';
import { rollbackCommand, type OpenQuestion, type TaskStatus } from '../client/status.js';
import { mayStand, standingLabel } from '../core/display.js';
import { isForOperator } from '../core/questions.js';
import { asJsonText } from '../core/readable.js';
import { clip, inWords, stepLabel } from '../core/text.js';
import type { StepView } from '../core/view.js';
import { command, commandFor, linkTo, meaningOf } from '../protocol/instructions.js';
import { brief, indented, labelList, LAUNCHER, print, printJson, since, table } from './output.js';
import type { Session } from './session.js';

export const stepTable = (steps: StepView[]): string[] =>
  table(
    ['step', 'tool', 'state', 'arguments', 'result'],
    steps.map(({ step, tool, state, input, output, problem, why }) => [
      step,
      tool,
      state,
      brief(input),
      problem || why ? clip(problem?.message ?? why ?? '', 60) : brief(output),
    ]),
  );

/** A task as `show` prints it, ending with what can be done now. */
export function printStatus(session: Session, status: TaskStatus, siblings: TaskStatus[] = []): Promise<void> {
  const {
    taskId,
    request,
    cancel,
    noWorker,
    name,
    state,
    labels,
    reason,
    outcome,
    error,
    steps,
    questions,
    decisions,
    workflowId,
    runId,
  } = status;
  const link = linkTo({ namespace: session.tasks.namespace, workflowId, runId });
  const commands = commandsFor(status, session.flags);
  if (session.json)
    return printJson({
      ...status,
      link,
      commands,
      requests: siblings.length > 1 ? siblings.map(({ request, state }) => ({ request, state })) : undefined,
    });

  const standing = steps.filter(mayStand).map(standingLabel);
  const section = (lines: (string | false | undefined)[]) => (lines.some(Boolean) ? ['', ...lines] : []);
  return print(
    `${taskId} (${name}${request === undefined ? '' : `, request ${request}`}): ${inWords(state)}`,
    status.dryRun && 'A dry run: nothing below was written.',
    labelList({ ...labels, ...(status.variant && { variant: status.variant }) }) || undefined,
    link,
    ...section([
      reason && `Why it stopped: ${reason.message}`,
      cancel && `Cancel requested by ${cancel.by}${cancel.reason ? `: ${cancel.reason}` : ''}`,
      cancel && state === 'escalated' && 'Its question still needs an answer.',
      noWorker &&
        `No worker has taken its work from task queue ${noWorker.taskQueue} for ${since(noWorker.since)}. Any cancel or answer waits for one.`,
      ...lockLines(status.locks),
      error && `Trouble: ${error}`,
      outcome?.status === 'committed' && outcome.output !== undefined && `Output: ${brief(outcome.output, 2000)}`,
      ...steps.map((step) => step.warning && `Warning for ${stepLabel(step)}: ${step.warning}`),
      ...steps.map(
        ({ settlesAt = 0, ...step }) =>
          settlesAt > Date.now() && `${stepLabel(step)} is in doubt until ${new Date(settlesAt).toISOString()}.`,
      ),
    ]),
    ...section(siblings.length > 1 ? requestTable(siblings) : []),
    ...section(stepTable(steps)),
    ...section([
      steps.length > 0 &&
        state !== 'committed' &&
        !status.dryRun &&
        `Still applied, or maybe so: ${standing.join('; ') || 'nothing'}.`,
    ]),
    ...section(
      decisions.map(
        ({ at, step, action, by, reason }) =>
          `${new Date(at).toISOString()}  step ${step}: ${action}, by ${by}${reason ? `: ${reason}` : ''}`,
      ),
    ),
    ...questions.flatMap((question) => section(questionLines(question))),
    ...section(commands.flatMap(({ meaning, command }) => [`# ${meaning}`, command])),
  );
}

function lockLines(locks: LockView[]): string[] {
  const held = locks.filter(({ state }) => state === 'held').map(({ resource }) => resource);
  const awaited = locks.filter(({ state }) => state === 'waiting');
  return [
    ...(held.length > 0 ? [`Holds the locks of: ${clip(held.join(', '))}`] : []),
    ...awaited.map(
      ({ resource, holder }) => `Waits for the lock of ${resource}${holder ? `, held by task ${holder}` : ''}`,
    ),
  ];
}

const requestTable = (statuses: TaskStatus[]) =>
  table(
    ['request', 'state', 'still applied'],
    statuses.map(({ request = '', state, steps }) => [
      request,
      state,
      clip(steps.filter(mayStand).map(standingLabel).join('; '), 100),
    ]),
  );

function questionLines({ kind, askedAt, message, problem, input, expiresAt }: OpenQuestion): string[] {
  return [
    `Waiting ${since(askedAt)} for a person: ${inWords(kind)}`,
    ...indented([
      message,
      ...(problem ? [`Last error: ${problem.message}${problem.code ? ` (${problem.code})` : ''}`] : []),
      // In full, since they are what is being approved.
      ...(input === undefined ? [] : [`Arguments: ${asJsonText(input)}`]),
      ...(expiresAt ? [`Expires: ${new Date(expiresAt).toISOString()}`] : []),
    ]),
  ];
}

function commandsFor(status: TaskStatus, flags: string) {
  const { taskId: id, workflowId, state, questions, steps, reason, locks } = status;
  const offer = (meaning: string, line: string) => ({
    meaning,
    command: line.replace('backstitch', () => `${LAUNCHER}backstitch ${flags}`.trim()),
  });
  const answers = questions
    .filter(isForOperator)
    .flatMap((question) =>
      question.actions.map((action) => offer(meaningOf(question, action), commandFor(workflowId, question, action))),
    );
  const cancel = offer('stop it, and roll it back', command('cancel', [id]));
  const watch = offer('follow it', command('watch', [workflowId]));
  const holders = locks.flatMap(({ holder }) =>
    holder ? [offer('see the task that holds the lock', command('show', [holder]))] : [],
  );
  const undoable = steps.some((step) => step.effect === 'write' && mayStand(step));
  const rollback = offer('see what a rollback would undo', rollbackCommand(status));
  switch (state) {
    case 'escalated':
      return [...holders, ...answers];
    case 'awaiting_approval':
      return [...answers, cancel];
    case 'running':
    case 'committing':
    case 'awaiting_user':
      return [...holders, watch, cancel];
    case 'planned':
      return [];
    case 'rolling_back':
      return [...holders, watch];
    default: {
      const settled = state === 'partial' && reason?.kind === 'requested';
      return [...(undoable && !settled ? [rollback] : []), offer('keep its audit trail', command('export', [id]))];
    }
  }
}
