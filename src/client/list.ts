import type { Client } from '@temporalio/client';
import { isEscalation } from '../core/questions.js';
import { OPEN_STATES, OUTCOMES, type LISTED_STATES } from '../core/task-state.js';
import type { QuestionMemo, RollbackMemo } from '../protocol/envelope.js';
import { LOCK_WORKFLOW } from '../protocol/locks.js';
import { DRY_RUN_PREFIX, OUTCOME_WORKFLOW, QUESTION_WORKFLOW, ROLLBACK_WORKFLOW } from '../protocol/names.js';
import { labelsIn, labelTerms } from '../protocol/search.js';
import { quoted } from './records.js';
import { rowsWhere, type Row } from './rows.js';
import { hasAttributes } from './setup.js';

export interface ListFilter {
  /** The agent or the saga. */
  name?: string;
  /** All of these, as in the worker's `labels`. */
  labels?: Record<string, string>;
}

export interface TaskFilter extends ListFilter {
  state?: ListedTask['state'];
  endedAfter?: Date;
  /** With `endedAfter`: also those that have continued as new since then, as the old run left them. Its retention has begun. */
  orContinued?: boolean;
}

export interface ListedTask {
  id: string;
  name: string;
  /** `ended` where the namespace has no search attributes to say how. */
  state: (typeof LISTED_STATES)[number] | 'ended';
  labels: Record<string, string>;
  /** For the late rollback of one of a workflow's several tasks: that workflow. */
  rollbackOf?: string;
  startedAt: Date;
  endedAt?: Date;
}

/** An open escalation or approval. `show` has its text. */
export interface Stuck extends Pick<QuestionMemo, 'taskId' | 'workflowId' | 'name'> {
  labels: Record<string, string>;
  question: QuestionMemo['question'];
  /** It is of another task queue, and takes another data converter. Only its workflow and its age are true. */
  undecodable?: true;
}

const IDS_PER_QUERY = 200;
const NOT_CONTINUED = "ExecutionStatus != 'ContinuedAsNew'";

/** With the memo of a late rollback, which says whose it is. */
type TaskRow = Row & { rollback?: RollbackMemo };

/** A client is meant to have the converter of its own task queue, and need not have that of any other. */
const memoOf = <Memo>(row: Row, taskQueue: string) =>
  row.memo?.().catch((error: Error) => (row.taskQueue === taskQueue ? Promise.reject(error) : undefined)) as
    Promise<Memo | undefined> | undefined;

/** The open questions in the namespace, newest first. It needs no search attributes. */
export async function* stuckIn(
  client: Client,
  taskQueue: string,
  filter: ListFilter & { tool?: string } = {},
): AsyncGenerator<Stuck> {
  const wanted = Object.entries(filter.labels ?? {});
  for await (const row of rowsWhere(client, `WorkflowType = '${QUESTION_WORKFLOW}'`, "ExecutionStatus = 'Running'")) {
    if (!row.memo) continue;
    const { labels = {}, ...about } = (await memoOf<Partial<Stuck>>(row, taskQueue)) ?? undecodable(row);
    if (!about.question || (filter.name ?? about.name) !== about.name) continue;
    if ((filter.tool ?? about.question.tool) !== about.question.tool) continue;
    if (wanted.every(([name, value]) => labels[name] === value)) yield { ...about, labels } as Stuck;
  }
}

/** It still waits for someone, so it is not left out. */
function undecodable({ parentId = '', startTime }: Row): Stuck {
  const question: Stuck['question'] = {
    id: '',
    kind: 'unknown_outcome',
    step: 0,
    tool: '',
    actions: [],
    askedAt: startTime.getTime(),
  };
  return { taskId: parentId, workflowId: parentId, name: '', labels: {}, question, undecodable: true };
}

/** The tasks of the namespace, open ones first and then the latest to end. */
export async function* tasksIn(
  client: Client,
  taskQueue: string,
  { state, name, labels, endedAfter, orContinued }: TaskFilter = {},
): AsyncGenerator<ListedTask> {
  const indexed = await hasAttributes(client);
  const terms = labelTerms(labels);
  if (!indexed && (terms.length > 0 || OUTCOMES.some((outcome) => outcome === state))) {
    throw new Error('To list by label or outcome, the namespace needs search attributes. Run `backstitch setup`.');
  }
  const ours = `TaskQueue = ${quoted(taskQueue)}`;
  async function* search(...conditions: (string | false | undefined)[]): AsyncGenerator<TaskRow> {
    for await (const row of rowsWhere(client, ...conditions)) {
      yield row.type === ROLLBACK_WORKFLOW ? { ...row, rollback: await memoOf(row, taskQueue) } : row;
    }
  }
  const rows = search(
    indexed ? `(BackstitchState IS NOT NULL OR ${ours})` : ours,
    `WorkflowType NOT IN ('${QUESTION_WORKFLOW}', '${OUTCOME_WORKFLOW}', '${LOCK_WORKFLOW}')`,
    !(endedAfter && orContinued) && NOT_CONTINUED,
    name !== undefined && `WorkflowType IN (${quoted(name)}, '${ROLLBACK_WORKFLOW}')`,
    // The server's SQL stores take an open run to close at the end of time.
    endedAfter && `CloseTime > '${endedAfter.toISOString()}' AND ExecutionStatus != 'Running'`,
    state && conditionFor(state, indexed),
    ...terms.map((term) => `BackstitchLabels = ${quoted(term)}`),
  );

  let waiting: Awaited<ReturnType<typeof waitingStates>> | undefined;
  // A task has a row for each reset and each late rollback, and the first to come is the latest.
  const seen = new Set<string>();
  for await (const row of state ? withoutOutdated(search, rows) : rows) {
    // The task queue may be shared with other workflows.
    if ((!row.state && !row.memo) || row.workflowId.startsWith(DRY_RUN_PREFIX)) continue;
    // Only for tasks that began without the attributes.
    if (!row.closeTime && !row.state) waiting ??= await waitingStates(client, taskQueue);
    const task = listed(row, waiting?.get(row.workflowId));
    if (seen.has(task.id)) continue;
    seen.add(task.id);
    // A database may match labels without regard to case.
    const hasLabels = terms.every((term) => row.terms.includes(term));
    if (hasLabels && (state ?? task.state) === task.state && (name ?? task.name) === task.name) yield task;
  }
}

/** A filter by state can pass over a task's latest row, and find an earlier one. */
async function* withoutOutdated(
  search: (...conditions: string[]) => AsyncIterable<TaskRow>,
  rows: AsyncIterable<TaskRow>,
) {
  const latestEnd = new Map<string, number>();
  const note = async (found: AsyncIterable<TaskRow>) => {
    for await (const row of found) latestEnd.set(idOf(row), Math.max(endOf(row), latestEnd.get(idOf(row)) ?? 0));
  };
  const batch: TaskRow[] = [];
  const latestOfBatch = async () => {
    const ids = batch.filter(({ closeTime }) => closeTime).map((row) => quoted(idOf(row)));
    if (ids.length > 0) await note(search(`WorkflowId IN (${ids.join(', ')})`, NOT_CONTINUED));
    return batch.splice(0).filter((row) => endOf(row) >= (latestEnd.get(idOf(row)) ?? 0));
  };

  await note(search(`WorkflowType = '${ROLLBACK_WORKFLOW}'`));
  for await (const row of rows) if (batch.push(row) === IDS_PER_QUERY) yield* await latestOfBatch();
  yield* await latestOfBatch();
}

const endOf = ({ closeTime }: TaskRow) => closeTime?.getTime() ?? Infinity;

function idOf(row: TaskRow): string {
  const rollback = row.rollback;
  return rollback?.whole ? rollback.taskId : row.workflowId;
}

async function waitingStates(client: Client, taskQueue: string) {
  const states = new Map<string, ListedTask['state']>();
  for await (const { workflowId, question } of stuckIn(client, taskQueue)) {
    if (states.get(workflowId) !== 'escalated')
      states.set(workflowId, isEscalation(question) ? 'escalated' : 'awaiting_approval');
  }
  return states;
}

function conditionFor(state: ListedTask['state'], indexed: boolean): string | undefined {
  if (state === 'interrupted' || state === 'ended') return "ExecutionStatus != 'Running'";
  const open = OPEN_STATES.some((each) => each === state) && "ExecutionStatus = 'Running'";
  return [open, indexed && `(BackstitchState = ${quoted(state)}${open ? ' OR BackstitchState IS NULL' : ''})`]
    .filter(Boolean)
    .join(' AND ');
}

function listed(row: TaskRow, waiting: ListedTask['state'] | undefined): ListedTask {
  const rollback = row.rollback;
  const posted = row.state as ListedTask['state'] | undefined;
  let state = posted ?? waiting ?? 'running';
  const endedAt = row.continued ? undefined : row.closeTime;
  if (endedAt && !OUTCOMES.some((outcome) => outcome === posted)) {
    state = posted || row.cutOff ? 'interrupted' : 'ended';
  }
  return {
    id: idOf(row),
    name: rollback?.name ?? row.type,
    state,
    labels: labelsIn(row.terms),
    rollbackOf: rollback?.whole ? undefined : rollback?.taskId,
    startedAt: rollback?.whole ? new Date(rollback.beganAt) : row.startTime,
    endedAt,
  };
}
