import { WorkflowExecutionAlreadyStartedError, type Client } from '@temporalio/client';
import type { LimitFunction } from 'p-limit';
import { objectionToLetter } from '../core/letters.js';
import { LIMITS } from '../core/limits.js';
import type { Letter } from '../core/transcript.js';
import type { WithContext } from '../core/types.js';
import { sizeOf } from '../core/values.js';
import type { EarlierMessage, Posted, Start } from '../protocol/envelope.js';
import { MESSAGE_SIGNAL, STARTED_AS_TASK } from '../protocol/names.js';
import { ConversationEnded, TaskConflict, TaskNotFound, TaskRefused } from './errors.js';
import { RunEvents, runsBack, type Reply, type TaskEvent } from './events.js';
import { describe } from './pages.js';
import { notStarted, refuseIfDifferent, startOf, WHERE_TO_LOOK } from './start.js';
import { activeTrace } from './trace.js';
import { transcriptOf, type TranscriptItem } from './transcript.js';

export type SendOptions = WithContext & {
  /** The conversation's id. */
  id: string;
  /** Sending the same one again gives the same reply, and does nothing more. */
  messageId: string;
  /** What was said before. It is used only if this message starts the conversation. */
  history?: EarlierMessage[];
  /** Ends the wait for the reply. The message stays sent. */
  signal?: AbortSignal;
} & ({ text: string; confirm?: never } | { confirm: { id: string; confirmed: boolean }; text?: never });

export type SendResult<Output> = Reply<Output> & {
  /** For the kind `handover`. */
  transcript?: TranscriptItem[];
};

/** A healthy conversation moves to a new run long before this. One that is stuck must keep room for its rollback. */
const FLOODED = { events: 8000, bytes: 16 * 1024 * 1024 };

/** Starts or continues a conversation in one call to Temporal, and reads the reply from its history. */
export async function send<Output>(
  client: Client,
  { taskQueue, limit }: { taskQueue: string; limit: LimitFunction },
  agent: string,
  options: SendOptions,
): Promise<SendResult<Output>> {
  const { id, messageId, text, confirm, context, history } = options;
  const start = { ...startOf({ id, context }), conversation: { history: checkedHistory(id, history) } };
  const letter = { id: messageId, text, confirm, trace: activeTrace() };
  const objection = objectionToLetter(letter);
  if (objection) throw new TaskRefused(`The message to "${id}" was not sent: ${objection}.`);

  const runId = await limit(async () => {
    await refuseIfFlooded(client, id);
    try {
      const posted: Posted = { agent, context: start.context, letter };
      const { signaledRunId } = await client.workflow.signalWithStart(agent, {
        workflowId: id,
        taskQueue,
        args: [start],
        memo: STARTED_AS_TASK,
        staticDetails: WHERE_TO_LOOK,
        signal: MESSAGE_SIGNAL,
        signalArgs: [posted],
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      });
      return signaledRunId;
    } catch (error) {
      // It has ended, and may still hold the reply to this very message.
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      return (await describe(client, id)).runId;
    }
  });

  const reply = await findReply<Output>(client, { id, runId, agent, start, letter, signal: options.signal });
  return reply.kind === 'handover' ? { ...reply, transcript: await transcriptOf(client, id) } : reply;
}

interface Search {
  id: string;
  runId: string;
  agent: string;
  start: Start;
  letter: Letter;
  signal?: AbortSignal;
}

async function findReply<Output>(client: Client, search: Search): Promise<Reply<Output>> {
  const { id, letter, signal } = search;
  const run = new RunEvents<Output>(client, id, search.runId);
  for await (const events of run.pages({ follow: true, signal })) {
    refuseIfDifferent(run.history, search.agent, search.start);
    const carried = run.history.start.carried?.desk;
    if (carried?.seen.includes(letter.id) && !carried.waiting.includes(letter.id))
      return findEarlierReply(client, search);
    const reply = replyAmong(events, search);
    if (reply) return reply;
  }

  const { nextRunId, refusal, closed } = run.history;
  // After a reset, another run has taken this one's place.
  const runId = nextRunId ?? (await describe(client, id)).runId;
  if (runId !== search.runId) return findReply(client, { ...search, runId });
  if (refusal) throw new TaskRefused(`Conversation "${id}" was refused. ${refusal} Start it again under a new id.`);
  throw new ConversationEnded(
    `Conversation "${id}" has ended (it ${closed}), with no reply to message "${letter.id}". Start a new one.`,
  );
}

async function findEarlierReply<Output>(client: Client, search: Search): Promise<Reply<Output>> {
  for await (const runId of runsBack(client, search.id, search.runId)) {
    for await (const events of new RunEvents<Output>(client, search.id, runId).pages({ follow: false })) {
      const reply = replyAmong(events, search);
      if (reply) return reply;
    }
  }
  throw new TaskNotFound(
    `Message "${search.letter.id}" to "${search.id}" was handled before, and its reply is no longer kept.`,
  );
}

function replyAmong<Output>(events: TaskEvent<Output>[], { id, letter }: Search): Reply<Output> | undefined {
  for (const event of events) {
    if (event.type === 'reply' && event.reply.answers.includes(letter.id)) return event.reply;
    if (event.type === 'message' && event.messageId === letter.id && event.text !== letter.text) {
      throw new TaskConflict(
        `Message "${letter.id}" to "${id}" was already sent with other text. Use a new messageId.`,
      );
    }
  }
  return undefined;
}

function checkedHistory(id: string, history: EarlierMessage[] | undefined): EarlierMessage[] | undefined {
  const isMessage = (message?: EarlierMessage) =>
    ['user', 'assistant'].includes(message?.role ?? '') && typeof message?.text === 'string';
  if (history === undefined) return undefined;
  if (!Array.isArray(history) || !history.every(isMessage)) {
    throw notStarted(id, "its history has to be a list of { role: 'user' | 'assistant', text }");
  }
  if (sizeOf(history) > LIMITS.valueBytes) throw notStarted(id, `its history is over ${LIMITS.valueBytes} bytes`);
  return history.filter(({ text }) => text.trim()).map(({ role, text }) => ({ role, text }));
}

async function refuseIfFlooded(client: Client, id: string): Promise<void> {
  const { historyLength = 0, historySize = 0 } = await describe(client, id).catch((error: unknown) => {
    if (!(error instanceof TaskNotFound)) throw error;
    return { historyLength: 0, historySize: 0 };
  });
  if (historyLength > FLOODED.events || historySize > FLOODED.bytes) {
    throw new TaskRefused(
      `The message to "${id}" was not sent: the conversation takes no more until its open request has ended.`,
    );
  }
}
