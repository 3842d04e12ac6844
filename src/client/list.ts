import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { isEscalation } from '../core/questions.js';
import { OPEN_STATES, OUTCOMES, type LISTED_STATES } from '../core/standing.js';
import type { QuestionMemo, RollbackMemo } from '../protocol/envelope.js';
import { MEMO, OUTCOME_WORKFLOW, QUESTION_WORKFLOW, ROLLBACK_WORKFLOW } from '../protocol/names.js';
import { labelsIn, labelTerms } from '../protocol/search.js';
import { quoted } from './records.js';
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
}

const PAGE_SIZE = 1000;
const IDS_PER_QUERY = 200;
const NOT_CONTINUED = "ExecutionStatus != 'ContinuedAsNew'";

const search = (client: Client, ...conditions: (string | false | undefined)[]) =>
  client.workflow.list({ query: conditions.filter(Boolean).join(' AND '), pageSize: PAGE_SIZE });

/** The open questions in the namespace, newest first. It needs no search attributes. */
export async function* stuckIn(client: Client, filter: ListFilter & { tool?: string } = {}): AsyncGenerator<Stuck> {
  const wanted = Object.entries(filter.labels ?? {});
  for await (const { memo } of search(client, `WorkflowType = '${QUESTION_WORKFLOW}'`, "ExecutionStatus = 'Running'")) {
    const { labels = {}, ...about } = (memo?.[MEMO] ?? {}) as Partial<Stuck>;
    if (!about.question || (filter.name ?? about.name) !== about.name) continue;
    if ((filter.tool ?? about.question.tool) !== about.question.tool) continue;
    if (wanted.every(([name, value]) => labels[name] === value)) yield { ...about, labels } as Stuck;
  }
}

/** The tasks of the namespace, open ones first and then the latest to end. */
export async function* tasksIn(
  client: Client,
  taskQueue: string,
  { state, name, labels, endedAfter }: TaskFilter = {},
): AsyncGenerator<ListedTask> {
  const indexed = await hasAttributes(client);
  const terms = labelTerms(labels);
  if (!indexed && (terms.length > 0 || OUTCOMES.some((outcome) => outcome === state))) {
    throw new Error('To list by label or outcome, the namespace needs search attributes. Run `backstitch setup`.');
  }
  const ours = `TaskQueue = ${quoted(taskQueue)}`;
  const rows = search(
    client,
    indexed ? `(BackstitchState IS NOT NULL OR ${ours})` : ours,
    `WorkflowType NOT IN ('${QUESTION_WORKFLOW}', '${OUTCOME_WORKFLOW}')`,
    NOT_CONTINUED,
    name !== undefined && `WorkflowType IN (${quoted(name)}, '${ROLLBACK_WORKFLOW}')`,
    endedAfter && `CloseTime > '${endedAfter.toISOString()}'`,
    state && conditionFor(state, indexed),
    ...terms.map((term) => `BackstitchLabels = ${quoted(term)}`),
  );

  let waiting: Awaited<ReturnType<typeof waitingStates>> | undefined;
  // A task has a row for each reset and each late rollback, and the first to come is the latest.
  const seen = new Set<string>();
  for await (const row of state ? withoutOutdated(client, rows) : rows) {
    // Only for tasks that began without the attributes.
    if (!row.closeTime && !postedIn(row)) waiting ??= await waitingStates(client);
    const task = listed(row, waiting?.get(row.workflowId));
    if (seen.has(task.id)) continue;
    seen.add(task.id);
    // A database may match labels without regard to case.
    const hasLabels = terms.every((term) => termsOf(row).includes(term));
    if (hasLabels && (state ?? task.state) === task.state && (name ?? task.name) === task.name) yield task;
  }
}

/** A filter by state can pass over a task's latest row, and find an earlier one. */
async function* withoutOutdated(client: Client, rows: AsyncIterable<WorkflowExecutionInfo>) {
  const latestEnd = new Map<string, number>();
  const note = async (found: AsyncIterable<WorkflowExecutionInfo>) => {
    for await (const row of found) latestEnd.set(idOf(row), Math.max(endOf(row), latestEnd.get(idOf(row)) ?? 0));
  };
  const batch: WorkflowExecutionInfo[] = [];
  const latestOfBatch = async () => {
    const ids = batch.filter(({ closeTime }) => closeTime).map((row) => quoted(idOf(row)));
    if (ids.length > 0) await note(search(client, `WorkflowId IN (${ids.join(', ')})`, NOT_CONTINUED));
    return batch.splice(0).filter((row) => endOf(row) >= (latestEnd.get(idOf(row)) ?? 0));
  };

  await note(search(client, `WorkflowType = '${ROLLBACK_WORKFLOW}'`));
  for await (const row of rows) if (batch.push(row) === IDS_PER_QUERY) yield* await latestOfBatch();
  yield* await latestOfBatch();
}

const endOf = ({ closeTime }: WorkflowExecutionInfo) => closeTime?.getTime() ?? Infinity;

function idOf(row: WorkflowExecutionInfo): string {
  const rollback = rollbackMemoOf(row);
  return rollback?.whole ? rollback.taskId : row.workflowId;
}

async function waitingStates(client: Client) {
  const states = new Map<string, ListedTask['state']>();
  for await (const { workflowId, question } of stuckIn(client)) {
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

const rollbackMemoOf = ({ type, memo }: WorkflowExecutionInfo) =>
  type === ROLLBACK_WORKFLOW ? (memo?.[MEMO] as RollbackMemo | undefined) : undefined;

const postedIn = (row: WorkflowExecutionInfo) =>
  row.typedSearchAttributes.get({ name: 'BackstitchState', type: 'KEYWORD' }) as ListedTask['state'] | undefined;

const termsOf = (row: WorkflowExecutionInfo) =>
  row.typedSearchAttributes.get({ name: 'BackstitchLabels', type: 'KEYWORD_LIST' }) ?? [];

function listed(row: WorkflowExecutionInfo, waiting: ListedTask['state'] | undefined): ListedTask {
  const rollback = rollbackMemoOf(row);
  const posted = postedIn(row);
  let state = posted ?? waiting ?? 'running';
  if (row.closeTime && !OUTCOMES.some((outcome) => outcome === posted)) {
    state = posted || ['TERMINATED', 'TIMED_OUT'].includes(row.status.name) ? 'interrupted' : 'ended';
  }
  return {
    id: idOf(row),
    name: rollback?.name ?? row.type,
    state,
    labels: labelsIn(termsOf(row)),
    rollbackOf: rollback?.whole ? undefined : rollback?.taskId,
    startedAt: rollback?.whole ? new Date(rollback.beganAt) : row.startTime,
    endedAt: row.closeTime,
  };
}
