import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { MEMO } from '../protocol/names.js';
import { decodeFirst } from './payloads.js';

const PAGE_SIZE = 1000;

/** Of Temporal's statuses of a workflow. */
const [TERMINATED, CONTINUED_AS_NEW, TIMED_OUT] = [5, 6, 7];

/** One run in Temporal's list of workflows. */
export interface Row {
  workflowId: string;
  runId: string;
  type: string;
  taskQueue: string;
  parentId?: string;
  startTime: Date;
  closeTime?: Date;
  /** It ended without running any more of its code. */
  cutOff: boolean;
  /** The workflow went on in a new run. */
  continued: boolean;
  /** Backstitch's search attributes. */
  state?: string;
  terms: string[];
  /** Decodes Backstitch's field of the memo. Absent if there is none. */
  memo?: () => Promise<unknown>;
}

type Time = { seconds?: unknown; nanos?: number | null };

const dateOf = ({ seconds, nanos }: Time) => new Date(Number(seconds) * 1000 + Math.floor((nanos ?? 0) / 1e6));

const valueOf = (attribute?: Payload): unknown =>
  attribute?.data?.length ? (JSON.parse(Buffer.from(attribute.data).toString()) ?? undefined) : undefined;

/** The SDK's own `list` decodes every memo, and so fails over any workflow of the namespace that has another codec. */
export async function* rowsWhere(client: Client, ...conditions: (string | false | undefined)[]): AsyncGenerator<Row> {
  const { namespace } = client.options;
  const request = { namespace, query: conditions.filter(Boolean).join(' AND '), pageSize: PAGE_SIZE };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await client.workflowService.listWorkflowExecutions({ ...request, nextPageToken });
    for (const info of page.executions) {
      const workflowId = info.execution?.workflowId ?? '';
      const { BackstitchState, BackstitchLabels } = info.searchAttributes?.indexedFields ?? {};
      const memo = info.memo?.fields?.[MEMO];
      yield {
        workflowId,
        runId: info.execution?.runId ?? '',
        type: info.type?.name ?? '',
        taskQueue: info.taskQueue ?? '',
        parentId: info.parentExecution?.workflowId ?? undefined,
        startTime: dateOf(info.startTime ?? {}),
        closeTime: info.closeTime ? dateOf(info.closeTime) : undefined,
        cutOff: [TERMINATED, TIMED_OUT].includes(Number(info.status)),
        continued: Number(info.status) === CONTINUED_AS_NEW,
        state: valueOf(BackstitchState) as string | undefined,
        terms: (valueOf(BackstitchLabels) ?? []) as string[],
        memo: memo && (() => decodeFirst(client, [memo], { type: 'workflow', namespace, workflowId })),
      };
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}
