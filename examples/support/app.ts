import { EventEmitter, once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createClient } from 'backstitch/client';
import { createWorker, type WorkerOptions } from 'backstitch/worker';
import { supportAgent } from './agent.js';
import { supportApi } from './api.js';
import { shopService } from './shop.js';
import { caller } from './tenants.js';

async function listen(server: Server, port: number): Promise<string> {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** The shop, the worker and the API, in one process. */
export async function startSupport(port: number, options: WorkerOptions) {
  const shop = shopService();
  const tokens = new EventEmitter();
  const agent = supportAgent(await listen(shop.server, 0), (token) => tokens.emit(token.taskId, token));
  const worker = await createWorker({ ...options, agents: [agent], context: caller, labels: ['tenant'] });
  void worker.run();
  const tasks = await createClient({ address: options.address, taskQueue: options.taskQueue });
  const api = supportApi(tasks, tokens);
  return {
    url: await listen(api, port),
    orders: shop.orders,
    stop: async () => {
      api.close().closeAllConnections();
      await Promise.all([worker.shutdown(), tasks.close()]);
      shop.server.close().closeAllConnections();
    },
  };
}
