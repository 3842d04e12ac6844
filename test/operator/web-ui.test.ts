import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { defineAgent, Rejected } from 'backstitch';
import { chromium } from 'playwright-core';
import which from 'which';
import { z } from 'zod';
import { collect, eventually, questionOf, useEngine } from '../support/harness.js';
import { builtIn, call, modelFor, scriptedTasks } from '../support/scripts.js';
import { tools } from '../support/target.js';

const MARKUP =
  '<img src="x"> <b>bold</b> **bold** [link](https://a.example) https://a.example a@b.example `a` | $x$ "1/2"';
const input = z.object({ name: z.string(), note: z.string(), voucher: z.string() });
const book_hotel = { ...tools.keyed, input, redact: ['voucher'] };
const agent = defineAgent({ name: 'plain', model: modelFor, tools: { ...tools, book_hotel } });
const engine = useEngine({ agents: [agent], labels: ['tenant'] });
const scripted = scriptedTasks(engine);

const executablePath = await which('chromium', { nothrow: true });
const uiUrl = process.env.BACKSTITCH_TEST_UI;

(uiUrl && (executablePath || process.env.TEST_ALL_TOOLS) ? describe : describe.skip)("in Temporal's Web UI", () => {
  let browser, page;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath });
    page = await browser.newPage({ viewport: { width: 1500, height: 1300 } });
    await page.route(
      (url) => url.origin !== uiUrl,
      (route) => route.abort(),
    );
  });
  afterAll(() => browser.close());

  async function openDetails() {
    await page.getByRole('tab', { name: 'User Metadata' }).click();
    return eventually(async () => {
      for (const frame of page.frames().slice(1)) {
        if (
          (await frame
            .locator('table')
            .count()
            .catch(() => 0)) > 0
        )
          return frame;
      }
    });
  }

  test('an operator finds a stuck task, reads why, sends the signal and sees it roll back', async () => {
    const tenant = randomUUID();
    const hotel = builtIn('book_hotel', { name: 'b', note: MARKUP, voucher: 'SECRET-VOUCHER' });
    const abort = builtIn('abort', { reason: `No room for SECRET-VOUCHER. ${MARKUP}` });
    const { id, start, handle, target } = scripted(call('keyed', 'a'), hotel, call('email', 'm'), abort);
    target.on('-b', () => Promise.reject(new Rejected(`SECRET-VOUCHER is locked. ${MARKUP}`)));
    await scripted('Done.').run('plain', { context: { tenant } });
    await start('plain', { context: { tenant } });
    await questionOf(handle);
    await eventually(async () => (await collect(engine.tasks.list({ state: 'escalated', labels: { tenant } }))).length);

    const query = `BackstitchState IN ("escalated", "awaiting_approval") AND BackstitchLabels = "tenant=${tenant}"`;
    await page.goto(`${uiUrl}/namespaces/default/workflows?query=${encodeURIComponent(query)}`);
    const links = page.getByRole('link', { name: /^task-/ });
    await links.first().waitFor();
    expect((await links.allInnerTexts()).map((text) => text.trim())).toEqual([id]);
    await links.click();
    await page.getByText('undo book_hotel, step 2').first().waitFor();

    const details = await openDetails();
    const text = (await details.locator('body').innerText()).replaceAll('\u2060', '').replace(/[“”]/g, '"');
    const rows = await details.locator('tbody tr').allInnerTexts();
    expect(rows.map((row) => row.split(/\s+/).slice(0, 3).join(' '))).toEqual([
      '1 keyed applied',
      '2 book_hotel undoing',
      '3 email unsent',
    ]);
    expect(text).toContain(`Why it stopped: The model aborted the task: No room for [redacted]. ${MARKUP}`);
    expect(text).toContain(`Last error: [redacted] is locked. ${MARKUP}`);
    expect(text).toContain('Still applied, or maybe so: keyed, step 1; book_hotel, step 2 (undoing).');
    expect(text).not.toContain('SECRET');
    const shown = JSON.parse(await details.locator('p code', { hasText: 'voucher' }).innerText());
    expect(shown).toEqual({ name: 'b', note: MARKUP, voucher: '[redacted]' });
    expect(await details.locator('body img, body a, body b').count()).toBe(0);

    const payload = await details.locator('code', { hasText: '"retry"' }).innerText();
    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const dialog = page.getByRole('dialog', { name: 'Send a Signal' });
    await dialog.getByTestId('signal-select-button').click();
    await dialog.getByRole('option', { name: /manualIntervention/ }).click();
    await dialog.locator('.cm-content').click();
    await page.keyboard.insertText(payload.replace('your name', 'on-call').replace('why', 'the hotel unlocked it'));
    // Leaving the editor reformats it, which moves the button.
    await dialog.getByRole('heading', { name: 'Input' }).click();
    await dialog.getByRole('button', { name: 'Submit' }).click();

    expect((await handle.result()).status).toBe('rolled_back');
    expect(target.effects).toEqual(['+a', '+b', '-b', '-a']);
    expect((await handle.status()).decisions).toMatchObject([{ by: 'on-call', reason: 'the hotel unlocked it' }]);
    await page.reload();
    expect(await (await openDetails()).locator('body').innerText()).toContain('plain: rolled back');
  });

  test('the page of a long task with long values still shows', async () => {
    const { id, start, handle } = engine.newTask();
    const moves = Array.from(
      { length: 30 },
      (_, n) => `${n < 25 ? 'keyed' : 'emailIfApproved'} ${'<é😀'.repeat(2000)}${n}`,
    );
    await start(
      'script',
      moves.map((move, n) => (n % 5 ? move.slice(0, 200).toWellFormed() + n : move)),
    );
    const { runId } = await handle.wait();
    await page.goto(`${uiUrl}/namespaces/default/workflows/${id}/${runId}/timeline`);
    const text = await (await openDetails()).locator('body').innerText();
    expect(text).toMatch(/has 10 more steps[^]*These are cut short[^]*has 2 more questions/);
  });
});
