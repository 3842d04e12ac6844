import type { ListedTask, Stuck } from '../../client/list.js';
import { inWords, stepLabel } from '../../core/text.js';
import { labelList, print, printJson, since, table } from '../output.js';
import type { Session } from '../session.js';

interface Options {
  stuck?: boolean;
  state?: ListedTask['state'];
  name?: string;
  tool?: string;
  label?: Record<string, string>;
  limit: number;
  all?: boolean;
}

export async function list({ tasks, json }: Session, options: Options): Promise<void> {
  const { state, name, tool, label: labels } = options;
  const limit = options.all ? Infinity : options.limit;
  const filters = labelList({ ...(state && { state }), ...(name && { name }), ...(tool && { tool }), ...labels });
  const none = (what: string) => `${what} in namespace ${tasks.namespace}${filters && ` with ${filters}`}.`;
  const show = async <Row>(rows: Row[], asTable: (rows: Row[]) => string[], ifNone: string) => {
    const shown = rows.slice(0, limit);
    if (json) for (const row of shown) await printJson(row);
    else await print(...(rows.length > 0 ? asTable(shown) : [ifNone]));
    if (rows.length > limit) console.error(`There are more than ${limit}. Add --all, or a higher --limit.`);
  };

  if (options.stuck)
    return show(await oldestFirst(tasks.stuck({ name, tool, labels })), stuckTable, none('No task needs a person'));
  const rows = [];
  for await (const task of tasks.list({ state, name, labels })) if (rows.push(task) > limit) break;
  return show(rows, taskTable, none('No tasks'));
}

export async function oldestFirst(found: AsyncIterable<Stuck>): Promise<Stuck[]> {
  const all = [];
  for await (const stuck of found) all.push(stuck);
  return all.sort((a, b) => a.question.askedAt - b.question.askedAt);
}

export const stuckTable = (rows: Stuck[]): string[] =>
  table(
    ['task', 'name', 'waiting', 'for', 'about', 'labels'],
    rows.map(({ taskId, workflowId, name, question, labels, undecodable }) => [
      workflowId,
      workflowId === taskId ? name : `rollback of ${taskId}`,
      since(question.askedAt),
      ...(undecodable ? ['a person', '(takes another data converter)'] : [inWords(question.kind), stepLabel(question)]),
      labelList(labels),
    ]),
  );

const taskTable = (rows: ListedTask[]) =>
  table(
    ['task', 'name', 'state', 'started', 'labels'],
    rows.map(({ id, name, state, startedAt, labels }) => [
      id,
      name,
      state,
      `${since(startedAt)} ago`,
      labelList(labels),
    ]),
  );
