import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';

export interface Item {
  id: string;
  trip: string;
  what: string;
  state: string;
  /** The caller's own reference, which only the hotel keeps. */
  reference?: string;
}

export type Reply = [status: number, body: unknown];

/** Stands in for the handling of a request. `handle` is the real thing; returning nothing drops the connection. */
export type Fault = (handle: () => Reply) => Reply | undefined | Promise<Reply | undefined>;

type Body = Record<string, string | number>;

/**
 * The outside world of the travel agent, with state of its own. The airline and the bank honour idempotency keys, the
 * hotel only offers a look-up, and mail cannot be unsent.
 */
export class Services {
  readonly items = { flights: [] as Item[], hotels: [] as Item[], charges: [] as Item[], mail: [] as Item[] };
  /** By route, such as `POST /refunds`. */
  readonly faults = new Map<string, Fault>();
  private readonly replies = new Map<string, Reply>();

  private readonly routes: Record<string, (body: Body, key: string) => Reply> = {
    'POST /flights': (body, key) => this.oncePerKey(key, () => this.add('flights', body, `${body.flight}`, 'booked')),
    'POST /flights/cancel': (body, key) => this.oncePerKey(key, () => this.set('flights', body.id, 'cancelled')),
    'POST /charges': (body, key) =>
      this.oncePerKey(key, () => this.add('charges', body, `${body.cents} cents`, 'charged')),
    'POST /refunds': (body, key) => this.oncePerKey(key, () => this.set('charges', body.id, 'refunded')),
    'POST /hotels': (body) => this.add('hotels', body, `${body.nights} nights in ${body.city}`, 'booked'),
    'POST /hotels/cancel': (body) => this.set('hotels', body.id, 'cancelled'),
    'GET /hotels': ({ reference }) => [200, this.items.hotels.filter((item) => item.reference === reference)],
    'POST /mail': (body) => this.add('mail', body, `receipt to ${body.to}`, 'sent'),
    'GET /flights': ({ to }) => [200, [{ flight: 'TP 1351', to, cents: 18900 }]],
    'GET /state': () => [200, this.items],
  };

  async listen(port: number, host = '127.0.0.1'): Promise<Server> {
    const server = createServer((request, response) => void this.serve(request, response));
    await once(server.listen(port, host), 'listening');
    return server;
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    let reply: Reply | undefined;
    try {
      const url = new URL(request.url ?? '', 'http://services');
      const route = `${request.method} ${url.pathname}`;
      const body = (request.method === 'GET' ? Object.fromEntries(url.searchParams) : await json(request)) as Body;
      const key = String(request.headers['idempotency-key']);
      const handle = (): Reply => this.routes[route]?.(body, key) ?? [404, { message: 'There is no such route.' }];
      reply = await (this.faults.get(route) ?? handle)(handle);
    } catch {
      reply = [400, { message: 'The request is not valid.' }];
    }
    if (!reply) return void response.destroy();
    const [status, content] = reply;
    response.writeHead(status, status === 503 ? { 'retry-after': '0' } : {}).end(JSON.stringify(content));
  }

  private oncePerKey(key: string, action: () => Reply): Reply {
    const reply = this.replies.get(key) ?? action();
    this.replies.set(key, reply);
    return reply;
  }

  private add(service: keyof Services['items'], body: Body, what: string, state: string): Reply {
    const items = this.items[service];
    const id = `${service[0]?.toUpperCase()}-${items.length + 1}`;
    items.push({ id, trip: `${body.trip}`, what, state, reference: body.reference?.toString() });
    return [201, { id }];
  }

  private set(service: keyof Services['items'], id: unknown, state: string): Reply {
    const item = this.items[service].find((each) => each.id === id);
    if (!item) return [404, { message: 'There is no such record.' }];
    item.state = state;
    return [200, { id }];
  }
}
