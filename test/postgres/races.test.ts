import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { Rejected } from 'backstitch';
import { simulate } from 'backstitch/testing';
import { defineSaga } from 'backstitch/workflow';
import pg from 'pg';
import { diceFor } from '../support/dice.js';
import { gate } from '../support/target.js';
import { databases, DEBITED, serverUrl, stepOf, thirty, UNTOUCHED, useBank } from './bank.js';

/** As the engine does after a serialization failure. */
const retried = (action) =>
  action().catch((error) => (error.code === '40001' ? retried(action) : Promise.reject(error)));

// PGlite has one connection, so these need a server: `.ci/with-postgres npm test`.
(serverUrl ? describe : describe.skip).each(['PostgreSQL', 'PostgreSQL at serializable'])('on %s', (name) => {
  const bank = useBank(databases[name]);

  async function untilBlocked() {
    const sql = "select from pg_stat_activity where wait_event = 'transactionid' and query like '%backstitch_barrier%'";
    for (let tries = 0; (await bank.db.query(sql)).rows.length === 0; tries++) {
      expect(tries).toBeLessThan(1000);
      await sleep(10);
    }
  }

  test.each([
    ['commits', () => undefined, 'found', DEBITED],
    ['fails', () => Promise.reject(new Rejected('No.')), 'not_found', UNTOUCHED],
  ])('a look-up waits for a write that is under way and then %s', async (_, ending, status, state) => {
    const slow = gate(ending);
    const { send, lookUp } = stepOf(bank.debit(slow));
    const write = send(1).catch(() => undefined);
    await slow.reached;
    const finding = retried(() => lookUp(1));
    await untilBlocked();
    slow.open();
    expect((await finding).status).toBe(status);
    await write;
    expect(await bank.snapshot()).toEqual(state);
  });

  test('in 200 races of two late writes and a look-up, the look-up is always right', async () => {
    const dice = diceFor(1);
    const wins = { found: 0, not_found: 0 };
    for (let race = 0; race < 200; race++) {
      await bank.reset();
      const { send, lookUp } = stepOf(bank.debit());
      const soon = (action) => sleep(dice.between(0, 4)).then(() => retried(action));
      const [finding] = await Promise.all([
        soon(() => lookUp(2)),
        ...[1, 2].map((attempt) => soon(() => send(attempt)).catch((error) => expect(error.name).toBe('Unavailable'))),
      ]);
      wins[finding.status]++;
      expect(await bank.snapshot()).toEqual(finding.status === 'found' ? DEBITED : UNTOUCHED);
    }
    expect(Math.min(wins.found, wins.not_found)).toBeGreaterThan(10);
  });

  test('the transaction of a frozen worker is ended by the server, and cannot commit when it wakes', async () => {
    const frozen = gate(() => undefined);
    const { send, lookUp } = stepOf(bank.debit(frozen, { timeout: 300 }));
    const write = send(1);
    await frozen.reached;
    await sleep(600);
    expect((await lookUp(1)).status).toBe('not_found');
    frozen.open();
    await expect(write).rejects.toMatchObject({ name: 'Unavailable' });
    expect(await bank.snapshot()).toEqual(UNTOUCHED);
  });

  test('an attempt at its time limit gives up its connection and its locks', async () => {
    const [slow, limit] = [gate(() => undefined), new AbortController()];
    const { send, lookUp } = stepOf(bank.debit(slow));
    const write = send(1, { signal: limit.signal });
    await slow.reached;
    limit.abort();
    expect((await lookUp(1)).status).toBe('not_found');
    expect(bank.db.totalCount).toBe(bank.db.idleCount);
    slow.open();
    await expect(write).rejects.toThrow();
    expect(await bank.snapshot()).toEqual(UNTOUCHED);
  });

  test('a connection that drops at COMMIT leaves the outcome unknown, and the write is made once', async () => {
    const server = new URL(serverUrl);
    let drops = 1;
    const proxy = createServer((client) => {
      const upstream = connect(Number(server.port), server.hostname);
      client.pipe(upstream).pipe(client);
      for (const socket of [client, upstream]) socket.on('error', () => undefined);
      client.on('data', (data) => data.includes('commit\0') && drops-- > 0 && (client.destroy(), upstream.end()));
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const direct = bank.db;
    const connectionString = serverUrl.replace(`:${server.port}`, `:${proxy.address().port}`);
    const pool = (bank.db = new pg.Pool({ connectionString, options: direct.options.options }));
    try {
      const saga = defineSaga()(({ debit }) => debit(thirty));
      let runs = 0;
      const { outcome, trace } = await simulate({ saga, tools: { debit: bank.debit(() => void runs++) } });
      expect(trace[0]).toContain('Connection terminated');
      expect([outcome.status, runs, await bank.snapshot()]).toEqual(['committed', 1, DEBITED]);
    } finally {
      bank.db = direct;
      await pool.end();
      proxy.close();
    }
  });
});
