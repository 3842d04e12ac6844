import { addAbortListener, once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcServiceError, type Client } from '@temporalio/client';

const GRPC = { exhausted: 8, unavailable: 14 };

const RENEW = Symbol('renew');
const RENEW_AFTER = 300_000;

const closings = new WeakMap<Client, AbortSignal>();

/** Gives the way to end a client's long polls, which outlast a closed connection and keep the process alive. */
export function pollEnder(client: Client): () => void {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  closings.set(client, closing.signal);
  return () => closing.abort(new Error('The client was closed while it waited. The task itself goes on.'));
}

/** Waits for the server's answer, until `signal` fires or the client is closed. */
export async function longPoll<T>(client: Client, poll: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const enders = [signal, closings.get(client)].filter((each) => each !== undefined);
  if (enders.length === 0) return inTurn(poll);
  for (;;) {
    const answer = await forAWhile(client, poll, enders);
    if (answer !== RENEW) return answer;
  }
}

/** The SDK leaves a listener on the signal for each request, so a wait of days takes a new signal now and then. */
async function forAWhile<T>(client: Client, poll: () => Promise<T>, enders: AbortSignal[]): Promise<T | typeof RENEW> {
  for (const each of enders) each.throwIfAborted();
  const own = new AbortController();
  setMaxListeners(0, own.signal);
  const listeners = enders.map((each) => addAbortListener(each, () => own.abort(each.reason)));
  const timer = setTimeout(() => own.abort(RENEW), RENEW_AFTER).unref();
  // A worker's connection takes no notice of a signal.
  const aborted = once(own.signal, 'abort').then(() => Promise.reject(own.signal.reason as Error));
  try {
    return await Promise.race([aborted, client.withAbortSignal(own.signal, () => inTurn(poll, own.signal))]);
  } catch (error) {
    if (own.signal.reason === RENEW) return RENEW;
    throw error;
  } finally {
    clearTimeout(timer);
    for (const listener of listeners) listener[Symbol.dispose]();
  }
}

/** A server takes only so many long polls at once, 1,200 by default. One that is turned away waits its turn. */
async function inTurn<T>(poll: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (let lastCode; ; await sleep(1000 + Math.random() * 2000, undefined, { signal })) {
    try {
      return await poll();
    } catch (error) {
      const { code, details = '' } = [error, (error as Error).cause].find(isGrpcServiceError) ?? {};
      const isBusy = Number(code) === GRPC.exhausted && !details.includes('larger than max');
      // The server ends each connection after some minutes, and refusals may have used up the SDK's own retries.
      const mayPass = Number(code) === GRPC.unavailable && lastCode !== code;
      if (!isBusy && !mayPass) throw error;
      lastCode = code;
    }
  }
}
