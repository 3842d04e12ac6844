import type { Notice } from 'backstitch/worker';

/** For `createWorker({ onQuestion })`: posts each escalation, approval request and reminder as JSON. */
export const webhook = (url: string) => async (notice: Notice) => {
  const { key, reminder, title, link, commands, labels, question, signal } = notice;
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': key },
    // The context stays behind, since it is not redacted.
    body: JSON.stringify({ title, reminder, link, commands, labels, question }),
    signal,
  });
  if (!response.ok) throw new Error(`The webhook answered ${response.status}.`);
};
