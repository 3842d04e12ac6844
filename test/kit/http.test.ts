import { randomUUID } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { defineTool, httpRequest, Rejected, Unavailable } from 'backstitch';
import { sweep } from 'backstitch/testing';
import { defineSaga } from 'backstitch/workflow';
import { z } from 'zod';
import { useServer } from '../support/serve.js';

const bookings = new Map();
const hotel = useServer(({ method, url, headers, reply }) => {
  const [, resource, id] = url.split('/');
  const key = headers['idempotency-key'];
  if (resource === 'token') return reply(200, {});
  if (method === 'POST')
    return reply(201, { id: (bookings.get(key) ?? bookings.set(key, { id: randomUUID() }).get(key)).id });
  const booking = [...bookings.values()].find((each) => each.id === id && !each.cancelled);
  if (booking) booking.cancelled = true;
  return reply(booking ? 200 : 404, {});
});

const book = async (_, call) => (await httpRequest(call, `${hotel.url}/bookings`, { json: {} })).json();
const remove = ({ output }, call) => httpRequest(call, `${hotel.url}/bookings/${output.id}`, { method: 'DELETE' });
const cancel = (...args) => remove(...args).catch((error) => error.code === 'http_404' || Promise.reject(error));

function sweepOf(changes) {
  const definition = {
    input: z.object({}),
    idempotent: true,
    execute: book,
    compensate: { repeatable: true, execute: cancel },
  };
  const scenario = {
    saga: defineSaga()((steps) => steps.book({})),
    tools: { book: defineTool({ ...definition, ...changes }) },
    snapshot: () => [...bookings.values()].filter(({ cancelled }) => !cancelled).length,
  };
  return sweep(() => (bookings.clear(), scenario), { pairs: 20, random: 10 });
}

test('sound tools pass, also where a request for a token comes first, and fetch is put back', async () => {
  const before = fetch;
  const token = () =>
    fetch(`${hotel.url}/token`, { method: 'POST' }).catch(() => Promise.reject(new Unavailable('No token.')));
  await sweepOf({});
  await sweepOf({ idempotent: false, execute: (...args) => token().then(() => book(...args)) });
  expect(fetch).toBe(before);
});

const as =
  (Kind) =>
  (...args) =>
    book(...args).catch((error) => Promise.reject(new Kind(error.message)));
const rollback = 'the commit: fails';

test.each([
  ['takes every error for a rejection', { execute: as(Rejected) }, ['book: reply lost'], /not as it was before/],
  ['swallows errors', { execute: (...args) => book(...args).catch(() => ({})) }, ['book: fetch fails'], /committed/],
  [
    'swallows errors in its undo',
    { compensate: (...args) => remove(...args).catch(() => {}) },
    [rollback, 'undo book: fetch fails'],
    /rolled_back/,
  ],
  [
    'is not repeatable as it claims',
    { compensate: { repeatable: true, execute: remove } },
    [rollback, 'undo book: reply lost'],
    /needs an operator.*404/,
  ],
  [
    'has a look-up that always throws',
    { idempotent: false, reconcile: () => null.id },
    ['book: reply lost'],
    /needs an operator.*reconcile/,
  ],
  [
    'has a look-up that can never tell',
    { idempotent: false, reconcile: () => ({ status: 'pending' }) },
    ['book: reply lost'],
    /cannot tell yet/,
  ],
])('a tool that %s is caught', async (_, changes, faults, message) => {
  await expect(sweepOf(changes)).rejects.toMatchObject({ faults, message: expect.stringMatching(message) });
});
