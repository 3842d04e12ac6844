import { messageOf } from '../core/text.js';
import { isRecord } from '../core/values.js';
import { Rejected, Unavailable } from './errors.js';
import type { Call } from './tool.js';

export interface HttpInit extends Omit<RequestInit, 'signal' | 'redirect'> {
  /** Sent as the body, with its content type. The method is then POST unless you give another. */
  json?: unknown;
}

/** Errors that come before a single byte of the request has been sent. */
const NOT_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT_ALTNAME_INVALID|CERT_HAS_EXPIRED|\w*SELF_SIGNED_CERT\w*|UNABLE_TO_VERIFY_LEAF_SIGNATURE)$/;

/**
 * `fetch` for a tool: it sends the call's key as `Idempotency-Key`, stops at its time limit, and returns a 2xx response.
 * Anything else is thrown as `Rejected`, as `Unavailable`, or, where the request may have landed, as a plain error.
 */
export async function httpRequest(
  call: Pick<Call, 'key' | 'signal'>,
  url: string | URL,
  init: HttpInit = {},
): Promise<Response> {
  const request = buildRequest(call, url, init);
  // Not the path or the query, which often hold secrets.
  const target = `${request.method} to ${new URL(request.url).host}`;

  let response: Response;
  try {
    // `fetch` follows a request's own signal only for as long as that request has not been collected.
    response = await fetch(request, { signal: call.signal });
  } catch (error) {
    throw errorForFetch(target, error);
  }
  if (response.ok) return response;
  throw await errorFor(target, response);
}

export function errorForFetch(target: string, error: unknown): Error {
  const { cause = error } = error as { cause?: unknown };
  const { code } = Object(cause) as { code?: string };
  if (code && NOT_CONNECTED.test(code)) return new Unavailable(`${target} could not connect`, { code, cause });
  return new Error(`${target} got no answer: ${messageOf(cause)}`, { cause: error });
}

function buildRequest(call: Pick<Call, 'key'>, url: string | URL, { json, ...init }: HttpInit): Request {
  try {
    const headers = new Headers(init.headers);
    // A look-up that carried the write's key could be answered from the target's memory, or take the write's place there.
    if (!('sentAt' in call)) headers.set('idempotency-key', call.key);
    if (json !== undefined && !headers.has('content-type')) headers.set('content-type', 'application/json');
    const body = json === undefined ? {} : { method: init.method ?? 'POST', body: JSON.stringify(json) };
    const request = new Request(url, { ...init, ...body, headers });
    // A failure after a redirect would hide a write that the first request had made.
    return ['GET', 'HEAD'].includes(request.method) ? request : new Request(request, { redirect: 'manual' });
  } catch (cause) {
    // The cause's message quotes the URL or the header.
    throw new Rejected('Not sent: the URL, a header or the body is not valid.', { code: 'invalid_request', cause });
  }
}

async function errorFor(target: string, response: Response): Promise<Error> {
  const { status } = response;
  // These two tend to quote the credentials.
  const body = await readBody(response).then((read) => (status === 401 || status === 403 ? undefined : read));
  const error = isRecord(body) && isRecord(body.error) ? body.error : body;
  const fields = isRecord(error) ? error : { message: error };
  const said = [fields.message, fields.detail, fields.error].find((text) => text && typeof text === 'string');
  const message = `${target} answered ${status}${said ? `: ${said as string}` : ''}`;
  const code = typeof fields.code === 'string' ? fields.code : `http_${status}`;
  const options = { code, details: isRecord(body) ? body : undefined };

  const retryAfter = retryAfterOf(response.headers.get('retry-after'));
  // Proxies answer a bare 503 when the service drops a connection, which it may do after the write.
  if ([408, 425, 429].includes(status) || (status === 503 && retryAfter !== undefined)) {
    return new Unavailable(message, { ...options, retryAfter });
  }
  // The first request with this key is still at work.
  const underWay =
    status === 409 && /idempoten|in.progress|concurrent/i.test(`${code} ${String(fields.type)} ${String(said)}`);
  if (status >= 400 && status < 499 && !underWay) return new Rejected(message, options);
  return Object.assign(new Error(message), { code });
}

const MAX_ERROR_BODY_BYTES = 64 * 1024;

/** JSON if it is JSON, and text if not. The status has already decided the outcome, so this never throws. */
async function readBody(response: Response): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      chunks.push(chunk);
      if ((bytes += chunk.length) > MAX_ERROR_BODY_BYTES) break;
    }
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    return Buffer.concat(chunks).toString().trim();
  }
}

const LONGEST_WAIT = 365 * 24 * 3600_000;

/** A `Retry-After` header, which is in seconds or a date, as milliseconds from now. */
export function retryAfterOf(header: string | null | undefined): number | undefined {
  if (!header) return undefined;
  const wait = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.min(Math.max(0, wait), LONGEST_WAIT);
}
