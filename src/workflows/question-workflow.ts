import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  getExternalWorkflowHandle,
  scheduleActivity,
  setHandler,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { displayOf } from '../core/display.js';
import { stepOf, type Ledger } from '../core/ledger.js';
import type { Question } from '../core/questions.js';
import { clip, inWords, stepLabel } from '../core/text.js';
import { sizeOf } from '../core/values.js';
import { OF_NO_TASK, type NotifyRequest, type QuestionMemo, type ResultOf } from '../protocol/envelope.js';
import { escaped } from '../protocol/markdown.js';
import { ACTIVITY, DECISION_SIGNAL, HOOK_TIMEOUT, MEMO, QUESTION_WORKFLOW } from '../protocol/names.js';
import { TIMEOUT_MARGIN } from './activity-options.js';
import { questionPage } from './page.js';
import type { Throttle } from './throttle.js';

const LARGEST_INPUT_SHOWN = 4096;
const REMINDERS_PER_RUN = 100;

/** A question that is answered at once is still worth a line in a channel, but not a long stay in the list. */
const LAST_CHANCE = 2000;

export interface Child {
  result(): Promise<unknown>;
}

/** With the task's id, since that is all that the Web UI's list shows. */
const idOf = ({ began }: Ledger, { id }: Question) => `${QUESTION_WORKFLOW}:${clip(began.origin.workflowId, 40)}:${id}`;

/** Each open question is a child workflow, so that it can be listed on any namespace and no hook holds its task up. */
export async function openQuestion(ledger: Ledger, asked: Question, throttle: Throttle): Promise<Child | undefined> {
  const { workflowId, runId } = workflowInfo();
  const { name, origin, labels, context } = ledger.began;
  const display = displayOf(ledger);
  const question = display.question(asked);
  const input = display.value(stepOf(ledger, asked.step).input);
  const about = { taskId: origin.workflowId, workflowId, name, labels };
  const { id, kind, step, tool, actions, safeRetry, askedAt, expiresAt } = asked;
  const memo: QuestionMemo = { ...about, question: { id, kind, step, tool, actions, safeRetry, askedAt, expiresAt } };
  const request: NotifyRequest = {
    ...{ ...about, runId, context, question, reminder: 0 },
    input: sizeOf(input) > LARGEST_INPUT_SHOWN ? undefined : input,
  };
  const page = questionPage(ledger, asked);
  const options = {
    workflowId: idOf(ledger, asked),
    args: [request],
    memo: { [MEMO]: memo },
    staticSummary: `${inWords(asked.kind)}: ${stepLabel(asked)}`,
    staticDetails: `The task is ${escaped(workflowId)}. A signal to this workflow is passed on to it.\n\n${page}`,
    parentClosePolicy: 'REQUEST_CANCEL' as const,
  };
  // A commit can ask for hundreds of approvals at once. The size leaves out what could differ in a replay.
  const bytes = sizeOf([context, labels, labels, question, request.input, page]);
  return CancellationScope.nonCancellable(() =>
    throttle.regular(bytes, () => startChild(QUESTION_WORKFLOW, options)),
  ).catch((error: Error) => {
    if (error.name !== 'WorkflowExecutionAlreadyStartedError') throw error;
    return undefined;
  });
}

export async function closeQuestion(ledger: Ledger, question: Question): Promise<void> {
  const child = getExternalWorkflowHandle(idOf(ledger, question));
  // Someone may have ended it already.
  await CancellationScope.nonCancellable(() => child.cancel()).catch(() => undefined);
}

/** Runs the worker's `onQuestion`, and again for each reminder, until it is cancelled. */
export async function questionWorkflow(first: NotifyRequest): Promise<void> {
  const passOn = (decision: unknown) =>
    getExternalWorkflowHandle(first.workflowId)
      .signal(DECISION_SIGNAL, decision)
      .catch(() => undefined);
  const description = 'Is passed on to the task. The User Metadata tab has the data to paste.';
  setHandler(defineSignal<[unknown]>(DECISION_SIGNAL), (decision) => void passOn(decision), { description });

  let answered = false;
  CancellationScope.current().cancelRequested.catch(() => (answered = true));
  return CancellationScope.nonCancellable(async () => {
    for (let { reminder } = first; reminder < first.reminder + REMINDERS_PER_RUN; reminder++) {
      let result: ResultOf<'notify'> | undefined;
      void notify({ ...first, reminder }).then((given) => (result = given));
      await condition(() => answered || result !== undefined);
      if (reminder === 0 && !result) await condition(() => result !== undefined, LAST_CHANCE);
      if (answered || (await condition(() => answered, result?.remindAfter ?? 1))) return;
    }
    await continueAsNew({ ...first, reminder: first.reminder + REMINDERS_PER_RUN });
  });
}

const notify = (request: NotifyRequest) =>
  scheduleActivity<ResultOf<'notify'>>(ACTIVITY.notify, [{ ...OF_NO_TASK, ...request }], {
    startToCloseTimeout: HOOK_TIMEOUT + TIMEOUT_MARGIN,
    retry: { maximumInterval: '5 minutes' },
  });
