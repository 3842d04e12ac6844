import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { startSupport } from '../../examples/support/app.js';
import { eventually, historyText, useEngine, workflowBundle } from '../support/harness.js';

const engine = useEngine({}, { worker: false });
let app;
beforeAll(
  async () =>
    (app = await startSupport(0, { taskQueue: engine.taskQueue, workflowBundle, logger: pino({ enabled: false }) })),
);
afterAll(() => app.stop());

const as = (user, path, body) =>
  fetch(app.url + path, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${user}` },
    body: body && JSON.stringify(body),
  });
const eventsIn = (text) =>
  [...text.matchAll(/event: (\w+)\ndata: (.*)\n\n/g)].map(([, type, data]) => ({ type, ...JSON.parse(data) }));

function chatOf(user) {
  const name = randomUUID();
  const { workflow } = engine.newTask(`${user.replace('-', '/')}/${name}`);
  const say = async (message) =>
    eventsIn(await (await as(user, `/chats/${name}`, { messageId: randomUUID(), ...message })).text());
  const confirm = (events, confirmed = true) => say({ confirm: { id: events.at(-1).confirmations[0].id, confirmed } });
  async function lastReply(kind) {
    let text = '';
    for await (const chunk of (await as(user, `/chats/${name}`)).body) {
      const reply = eventsIn((text += Buffer.from(chunk))).find((event) => event.kind === kind);
      if (reply) return reply;
    }
  }
  return { name, workflow, say, confirm, lastReply };
}

const approvalIn = (tenant, chat) =>
  eventually(async () =>
    (await (await as(`${tenant}-manager`, '/approvals')).json()).find(({ taskId }) => taskId.endsWith(chat.name)),
  );
const UNTOUCHED = { address: '1 Old Road', cents: 8000, refunded: 0 };

test("a confirmed change is made with the tenant's own key, and the reply is streamed", async () => {
  const chat = chatOf('acme-customer-1');
  const asked = await chat.say({ text: 'Send o-1 to 2 New Street' });
  expect(asked.at(-1)).toMatchObject({ kind: 'confirm', confirmations: [{ tool: 'changeAddress' }] });
  expect(app.orders.get('acme/customer-1/o-1')).toEqual(UNTOUCHED);

  const events = await chat.confirm(asked);
  const reply = events.pop();
  expect([reply.kind, events.length > 1, events.map(({ text }) => text).join('')]).toEqual(['final', true, reply.text]);
  expect(app.orders.get('acme/customer-1/o-1').address).toBe('2 New Street');
  expect(app.orders.get('globex/customer-1/o-1')).toEqual(UNTOUCHED);
  expect(await historyText(chat.workflow)).not.toContain('shop-key');
});

test.each([
  [true, 'acme', 'final', { address: '3 Far Lane', cents: 8000, refunded: 5000 }],
  [false, 'globex', 'rolled_back', UNTOUCHED],
])("a refund waits for the tenant's own manager (approved: %s)", async (approve, tenant, kind, order) => {
  const chat = chatOf(`${tenant}-customer-2`);
  const waiting = await chat.confirm(
    await chat.confirm(await chat.say({ text: 'Send o-1 to 3 Far Lane, and refund 50' })),
  );
  expect(waiting.at(-1).kind).toBe('waiting');
  const { taskId, questionId, input } = await approvalIn(tenant, chat);
  expect(input).toEqual({ orderId: 'o-1', cents: 5000 });

  const decision = { taskId, questionId, approve, reason: 'looked at it' };
  const other = `${tenant === 'acme' ? 'globex' : 'acme'}-manager`;
  expect(await (await as(other, '/approvals')).text()).not.toContain(chat.name);
  const statuses = [];
  for (const user of [other, `${tenant}-customer-2`, 'nobody', `${tenant}-manager`, `${tenant}-manager`]) {
    statuses.push((await as(user, '/approvals', decision)).status);
  }
  expect(statuses).toEqual([404, 403, 401, 204, 409]);
  await chat.lastReply(kind);
  expect(app.orders.get(`${tenant}/customer-2/o-1`)).toEqual(order);
});

test('a bad request gets a status that says so', async () => {
  const statusOf = async (...request) => (await as('acme-customer-1', ...request)).status;
  expect(await statusOf('/chats/a', { text: 'No id.' })).toBe(400);
  expect(await statusOf('/chats/a', { messageId: 'm', text: 'x'.repeat(100_000) })).toBe(413);
  expect(await statusOf('/chats/never-begun')).toBe(404);
});
