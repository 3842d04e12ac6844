import type { EventEmitter } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Token } from 'backstitch';
import type { TaskClient } from 'backstitch/client';
import { z } from 'zod';
import { userOf, type User } from './tenants.js';

const MAX_BODY_BYTES = 64 * 1024;

const messageId = z.string();
const textMessage = z.strictObject({ messageId, text: z.string() });
const confirmation = z.strictObject({ messageId, confirm: z.strictObject({ id: z.string(), confirmed: z.boolean() }) });
const decision = z.strictObject({
  taskId: z.string(),
  questionId: z.string(),
  approve: z.boolean(),
  reason: z.string().min(1),
});

class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const STATUS_OF: Record<string, number> = {
  SyntaxError: 400,
  ZodError: 400,
  TaskRefused: 400,
  TaskNotFound: 404,
  TaskConflict: 409,
  DecisionRefused: 409,
  ConversationEnded: 410,
  DecisionPending: 202,
};

interface Exchange {
  user: User;
  request: IncomingMessage;
  response: ServerResponse;
  /** Fires when the caller has gone. */
  signal: AbortSignal;
}

/** `tokens` has the model's text under the id of its task. With workers in other processes, use a message bus. */
export function supportApi(tasks: TaskClient, tokens: EventEmitter): Server {
  /** The id comes from who is signed in, so nobody can name another's conversation. */
  const idOf = ({ tenant, name }: User, chat: string) => `${tenant}/${name}/${chat}`;

  /** Streams the model's text as it comes, and then the reply. Only the reply says what has really happened. */
  async function chat({ user, request, response, signal }: Exchange, name: string) {
    const id = idOf(user, name);
    const body = await bodyOf(request);
    const message = 'confirm' in Object(body) ? confirmation.parse(body) : textMessage.parse(body);
    const onToken = ({ attempt, text }: Token) => emit(response, 'token', { attempt, text });
    tokens.on(id, onToken);
    try {
      const context = { tenant: user.tenant, customer: user.name };
      const { kind, text, confirmations } = await tasks.send('support', { id, ...message, context, signal });
      emit(response, 'reply', {
        kind,
        text,
        confirmations: confirmations.map(({ id, tool, input }) => ({ id, tool, input })),
      });
    } finally {
      tokens.off(id, onToken);
    }
  }

  /** Every reply, also one that comes after a manager's decision. A browser's `EventSource` resumes it by itself. */
  async function replies({ user, request, response, signal }: Exchange, name: string) {
    const cursor = request.headers['last-event-id']?.toString();
    for await (const event of tasks.get(idOf(user, name)).watch({ cursor, signal })) {
      if (event.type === 'reply')
        emit(response, 'reply', { kind: event.reply.kind, text: event.reply.text }, event.cursor);
    }
  }

  async function listApprovals({ user, response }: Exchange) {
    const open = [];
    for await (const { taskId, question } of tasks.stuck({ labels: { tenant: user.tenant } })) {
      if (question.kind !== 'approval') continue;
      const asked = (await tasks.get(taskId).status()).questions.find(({ id }) => id === question.id);
      if (asked) open.push({ taskId, questionId: asked.id, tool: asked.tool, input: asked.input });
    }
    response.setHeader('content-type', 'application/json').write(JSON.stringify(open));
  }

  async function decide({ user, request, response }: Exchange) {
    const { taskId, questionId, approve, reason } = decision.parse(await bodyOf(request));
    if (!taskId.startsWith(`${user.tenant}/`)) throw new HttpError(404, 'There is no such task.');
    await tasks.get(taskId)[approve ? 'approve' : 'deny'](questionId, { by: `${user.name} of ${user.tenant}`, reason });
    response.statusCode = 204;
  }

  const routes = [
    ['customer', /^POST \/chats\/([\w-]{1,64})$/, chat],
    ['customer', /^GET \/chats\/([\w-]{1,64})$/, replies],
    ['manager', /^GET \/approvals$/, listApprovals],
    ['manager', /^POST \/approvals$/, decide],
  ] as const;

  async function route(request: IncomingMessage, response: ServerResponse) {
    const user = userOf(request.headers.authorization);
    if (!user) throw new HttpError(401, 'Sign in first.');
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    for (const [role, pattern, handle] of routes) {
      const match = pattern.exec(`${request.method} ${request.url}`);
      if (match && role !== user.role) throw new HttpError(403, `That is for a ${role}.`);
      if (match) return handle({ user, request, response, signal: gone.signal }, match[1] ?? '');
    }
    throw new HttpError(404, 'There is no such route.');
  }

  return createServer((request, response) => {
    void route(request, response)
      .catch((error: Error) => report(response, error))
      .finally(() => response.end());
  });
}

function report(response: ServerResponse, error: Error): void {
  if (response.destroyed) return;
  const status = error instanceof HttpError ? error.status : STATUS_OF[error.name];
  if (!status) console.error(error);
  const body = {
    error: !status ? 'Something went wrong.' : error instanceof z.ZodError ? z.prettifyError(error) : error.message,
  };
  if (response.headersSent) emit(response, 'error', body);
  else response.writeHead(status ?? 500, { 'content-type': 'application/json' }).write(JSON.stringify(body));
}

/** One server-sent event. As JSON, the text cannot end it early. */
function emit(response: ServerResponse, event: string, data: object, id?: string): void {
  if (!response.headersSent)
    response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-store' });
  response.write(`${id ? `id: ${id}\n` : ''}event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
}

async function bodyOf(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_BODY_BYTES) throw new HttpError(413, `The body is over ${MAX_BODY_BYTES} bytes.`);
    chunks.push(chunk);
  }
  return JSON.parse(Buffer.concat(chunks).toString());
}
