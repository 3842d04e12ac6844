import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { createClient } from 'backstitch/client';
import { createWorker } from 'backstitch/worker';
import { pino } from 'pino';
import { cliWith } from '../support/cli.js';
import { workflowBundle } from '../support/harness.js';
import { targetOf, tools } from '../support/target.js';

const folder = mkdtempSync(join(tmpdir(), 'backstitch-test-'));
const [certPath, keyPath, configPath] = ['cert.pem', 'key.pem', 'temporal.toml'].map((file) => join(folder, file));
const NAME = 'temporal.test';
const API_KEY = 'key-for-the-cloud';
const taskQueue = `test-${randomUUID()}`;

/** Stands in for Temporal Cloud's front door: TLS, and then either a client certificate or an API key. */
function frontDoor(cert, key) {
  const upstream = connect(`http://${process.env.TEMPORAL_ADDRESS}`);
  const server = createSecureServer({ cert, key, ca: cert, requestCert: true, rejectUnauthorized: false });
  server.on('close', () => upstream.destroy());
  return server.on('stream', (stream, headers) => {
    stream.on('error', () => undefined);
    if (!stream.session.socket.authorized && headers.authorization !== `Bearer ${API_KEY}`) {
      const refusal = {
        'content-type': 'application/grpc',
        'grpc-status': 16,
        'grpc-message': 'Request unauthorized.',
      };
      return stream.respond(refusal, { endStream: true });
    }
    const inner = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => undefined);
    let trailers = {};
    inner.on('trailers', (given) => (trailers = given));
    inner.on(
      'response',
      (given) =>
        stream.closed ||
        stream.respond(given, 'grpc-status' in given ? { endStream: true } : { waitForTrailers: true }),
    );
    stream.on('wantTrailers', () => stream.sendTrailers(trailers)).on('close', () => inner.close(8));
    return stream.pipe(inner).pipe(stream);
  });
}

let door, address, worker;
beforeAll(async () => {
  const subject = [
    '-subj',
    `/CN=${NAME}`,
    '-addext',
    `subjectAltName=DNS:${NAME}`,
    '-addext',
    'basicConstraints=critical,CA:false',
  ];
  const files = ['-keyout', keyPath, '-out', certPath];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2', ...subject, ...files], {
    stdio: 'ignore',
  });
  door = frontDoor(readFileSync(certPath), readFileSync(keyPath)).listen(0, '127.0.0.1');
  await once(door, 'listening');
  address = `127.0.0.1:${door.address().port}`;
  const trust = `server_ca_cert_path = "${certPath}"\nserver_name = "${NAME}"`;
  writeFileSync(
    configPath,
    `[profile.mutual.tls]\n${trust}\nclient_cert_path = "${certPath}"\nclient_key_path = "${keyPath}"\n`,
  );

  process.env.TEMPORAL_CONFIG_FILE = configPath;
  worker = await createWorker({
    address,
    profile: 'mutual',
    taskQueue,
    tools,
    workflowBundle,
    logger: pino({ enabled: false }),
  });
  void worker.run();
});
afterAll(async () => {
  await worker?.shutdown();
  door.close();
  rmSync(folder, { recursive: true });
});

async function commits(run) {
  const id = `task-${randomUUID()}`;
  await run(id);
  expect(targetOf(id).effects).toEqual(['+a']);
}

test("a worker with a profile's certificate serves a client with an API key", async () => {
  const tls = { serverRootCACertificate: readFileSync(certPath), serverNameOverride: NAME };
  await expect(createClient({ address, tls, apiKey: 'wrong' })).rejects.toThrow(
    /Check the address, the TLS settings and the API key.*unauthorized/,
  );
  const tasks = await createClient({ address, tls, apiKey: API_KEY, taskQueue });
  await commits((id) => tasks.run('script', { id, input: ['keyed a'] })).finally(() => tasks.close());
});

const trusting = ['--tls-ca-path', certPath, '--tls-server-name', NAME];
test.each([
  [
    'variables',
    { TEMPORAL_API_KEY: API_KEY, TEMPORAL_TLS_SERVER_CA_CERT_PATH: certPath, TEMPORAL_TLS_SERVER_NAME: NAME },
    [],
  ],
  ['the flag for an API key', {}, ['--api-key', API_KEY, ...trusting]],
  [
    'the flags for mTLS',
    { TEMPORAL_API_KEY: '' },
    ['--tls-cert-path', certPath, '--tls-key-path', keyPath, ...trusting],
  ],
])('the command connects by %s', (_, env, flags) =>
  commits(async (id) => {
    const cli = cliWith({ ...env, TEMPORAL_ADDRESS: address, TEMPORAL_TASK_QUEUE: taskQueue });
    const { code, out } = await cli('run', 'script', '--id', id, '--input', '["keyed a"]', ...flags);
    expect([code, out.includes(API_KEY)]).toEqual([0, false]);
  }),
);

test.each([
  [['--tls-cert-path', certPath], 'mTLS needs both a certificate and its key'],
  [['--profile', 'nowhere'], "Profile 'nowhere' not found"],
])('%j is refused with its cause', async (flags, cause) => {
  expect((await cliWith({})('list', ...flags)).errors).toContain(cause);
});
