import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll } from '@jest/globals';

/** An HTTP server on loopback for one test file. The handler gets the request with its JSON body, if any. */
export function useServer(handler) {
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    const reply = (status, content, headers) =>
      response.writeHead(status, headers).end(typeof content === 'string' ? content : JSON.stringify(content));
    await handler({
      url: request.url,
      method: request.method,
      headers: request.headers,
      body,
      reply,
      socket: request.socket,
    });
  });
  const place = { url: '' };
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    place.url = `http://127.0.0.1:${server.address().port}`;
  });
  afterAll(() => {
    server.closeAllConnections();
    server.close();
  });
  return place;
}
