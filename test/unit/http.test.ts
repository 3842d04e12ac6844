import { expect, test } from '@jest/globals';
import { httpRequest, Rejected, Unavailable } from 'backstitch';
import getPort from 'get-port';
import { useServer } from '../support/serve.js';

let respond;
const server = useServer((request) => respond(request));
const call = (signal = new AbortController().signal) => ({ key: 'the-key', signal });
const kindOf = (error) =>
  error instanceof Rejected ? 'rejected' : error instanceof Unavailable ? 'unavailable' : 'unknown';

function errorFrom(handler, init = { json: {} }, signal) {
  respond = handler;
  return httpRequest(call(signal), `${server.url}/secret-path?token=MARKER`, init).then(
    () => Promise.reject(new Error('It did not throw.')),
    (error) => error,
  );
}

test('sends JSON with the key, which the caller cannot replace by accident, and returns the response', async () => {
  respond = ({ method, headers, body, reply }) => reply(201, { method, headers, body });
  const response = await httpRequest(call(), server.url, {
    json: { a: 1 },
    headers: { 'Idempotency-Key': 'mine', 'x-a': 'b' },
  });
  expect(await response.json()).toMatchObject({
    method: 'POST',
    headers: { 'idempotency-key': 'the-key', 'content-type': 'application/json', 'x-a': 'b' },
    body: { a: 1 },
  });
});

test.each([
  ['rejected', [400, 401, 402, 404, 409, 422]],
  ['unavailable', [408, 425, 429]],
  ['unknown', [303, 307, 499, 500, 502, 503, 504]],
])('these statuses are %s: %j', async (kind, statuses) => {
  for (const status of statuses) {
    const error = await errorFrom(({ reply }) => reply(status, '', { location: '/elsewhere' }));
    expect([status, kindOf(error), error.code]).toEqual([status, kind, `http_${status}`]);
    expect(error.message).not.toMatch(/MARKER|secret-path/);
  }
});

test('a 409 for a key that is still in use is unknown', async () => {
  const error = await errorFrom(({ reply }) => reply(409, { error: { code: 'idempotency_key_in_use' } }));
  expect(kindOf(error)).toBe('unknown');
});

test('Retry-After is read as seconds or a date, and makes a 503 unavailable', async () => {
  const waitFor = async (header) =>
    (await errorFrom(({ reply }) => reply(503, '', { 'retry-after': header }))).retryAfter;
  expect(await waitFor('7')).toBe(7000);
  expect(await waitFor(new Date(Date.now() + 60_000).toUTCString())).toBeGreaterThan(55_000);
  expect(await waitFor(new Date(0).toUTCString())).toBe(0);
  expect(await waitFor('soon')).toBeUndefined();
});

test("the target's own code and message are kept, but not a body that may quote the credentials", async () => {
  const body = { error: { code: 'card_declined', message: 'No funds.' } };
  expect(await errorFrom(({ reply }) => reply(402, body))).toMatchObject({
    code: 'card_declined',
    message: expect.stringMatching(/^POST to 127.0.0.1:\d+ answered 402: No funds.$/),
    details: body,
  });
  const { message, details } = await errorFrom(({ reply }) => reply(401, { message: 'Bad key MARKER' }));
  expect([message.includes('MARKER'), details]).toEqual([false, undefined]);
});

test('a refused connection is unavailable, and a dropped one or a timeout is unknown', async () => {
  const closed = `http://127.0.0.1:${await getPort()}`;
  await expect(httpRequest(call(), closed, { json: {} })).rejects.toMatchObject({
    name: 'Unavailable',
    code: 'ECONNREFUSED',
  });
  expect(kindOf(await errorFrom(({ socket }) => socket.destroy()))).toBe('unknown');
  expect(kindOf(await errorFrom(() => {}, undefined, AbortSignal.timeout(50)))).toBe('unknown');
});

test('a request that cannot be built is rejected unsent, without quoting it', async () => {
  const error = await errorFrom(() => {}, { headers: { authorization: 'MARKER\nx' } });
  expect([kindOf(error), error.message.includes('MARKER')]).toEqual(['rejected', false]);
});

test('a GET follows redirects', async () => {
  respond = ({ url, reply }) => (url === '/there' ? reply(200, 'here') : reply(302, '', { location: '/there' }));
  expect(await (await httpRequest(call(), server.url)).text()).toBe('here');
});
