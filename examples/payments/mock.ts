import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import Stripe from 'stripe';

const { createExpressApp } = createRequire(import.meta.url)('stripe-stateful-mock') as {
  createExpressApp: () => RequestListener;
};

/** A stand-in for Stripe, on loopback. The mock's own start-up script would listen on every interface. */
export async function startMock() {
  const server = createServer(createExpressApp()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const config = {
    ...({ protocol: 'http', host: '127.0.0.1', port: (server.address() as AddressInfo).port } as const),
    // With `fetch`, a sweep can drop this client's connections too.
    httpClient: Stripe.createFetchHttpClient((...request: Parameters<typeof fetch>) => fetch(...request)),
  };
  return {
    /** An account with nothing in it, and no keys remembered. */
    async newAccount() {
      const { id } = await new Stripe('sk_test_example', config).accounts.create({ type: 'custom' });
      return new Stripe('sk_test_example', { ...config, stripeAccount: id });
    },
    stop: () => server.close().closeAllConnections(),
  };
}
