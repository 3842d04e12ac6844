import { AsyncLocalStorage } from 'node:async_hooks';

/** Says whether a request, given as its method and URL, is to go out. */
type Filter = (request: string) => boolean;

const filters = new AsyncLocalStorage<Filter>();
let users = 0;
let realFetch: typeof fetch;

function filteredFetch(...[input, init]: Parameters<typeof fetch>): Promise<Response> {
  const { method = 'GET', url } = typeof input === 'object' && 'url' in input ? input : { url: input.toString() };
  const request = `${(init?.method ?? method).toUpperCase()} ${url}`;
  if (/^(GET|HEAD) /.test(request) || filters.getStore()?.(request) !== false) return realFetch(input, init);
  const cause = Object.assign(new Error('other side closed (an injected fault)'), { code: 'UND_ERR_SOCKET' });
  return Promise.reject(new TypeError('fetch failed', { cause }));
}

/**
 * Runs a tool with a say over the writes that it makes with `fetch`. One that is stopped fails as on a dropped
 * connection, which puts the tool's own error handling to the test. Other code's requests are left alone.
 */
export async function withFetchFilter<T>(filter: Filter, action: () => Promise<T>): Promise<T> {
  if (users++ === 0) [realFetch, globalThis.fetch] = [globalThis.fetch, filteredFetch];
  try {
    return await filters.run(filter, action);
  } finally {
    if (--users === 0) {
      if (globalThis.fetch === filteredFetch) globalThis.fetch = realFetch;
      // While it is on, every promise in the process is slower.
      filters.disable();
    }
  }
}
