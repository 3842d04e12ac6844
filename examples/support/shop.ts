import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { SHOP_KEYS } from './tenants.js';

export interface Order {
  address: string;
  cents: number;
  refunded: number;
}

/** Stands in for the shop's API. A key sees only its own tenant's orders, and each customer has one, `o-1`. */
export function shopService() {
  const orders = new Map<string, Order>();
  for (const tenant of SHOP_KEYS.keys()) {
    for (const customer of ['customer-1', 'customer-2']) {
      orders.set(`${tenant}/${customer}/o-1`, { address: '1 Old Road', cents: 8000, refunded: 0 });
    }
  }
  const answers = new Map<string, [number, object]>();

  function act(order: Order, { address, refund = 0 }: { address?: string; refund?: number }): [number, object] {
    if (order.refunded + refund > order.cents)
      return [422, { code: 'too_much', message: 'That is more than was paid.' }];
    order.address = address ?? order.address;
    order.refunded += refund;
    return [200, { ...order }];
  }

  const server = createServer((request, response) => {
    const reply = ([status, body]: [number, object]) => response.writeHead(status).end(JSON.stringify(body));
    const [tenant] = [...SHOP_KEYS].find(([, key]) => request.headers.authorization === `Bearer ${key}`) ?? [];
    if (!tenant) return reply([401, {}]);
    const order = orders.get(`${tenant}${request.url}`);
    if (!order) return reply([404, { code: 'no_order', message: 'There is no such order.' }]);
    if (request.method === 'GET') return reply([200, order]);

    const key = `${tenant} ${String(request.headers['idempotency-key'])}`;
    return void json(request).then(
      (change) => {
        const answer = answers.get(key) ?? act(order, change as object);
        answers.set(key, answer);
        reply(answer);
      },
      () => reply([400, {}]),
    );
  });
  return { server, orders };
}
