import { defineAgent, defineTool, httpRequest } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';

export const BRIEF = { timeout: 2000, settlingTime: 1000 };

/** Tools, and an agent, that reach a test's own targets over HTTP, so that they can run in another process. */
export function remoteDefinitions(url) {
  const remote = (path, name, deduplicates) => async (subject, call) => {
    // A look-up has no `Idempotency-Key` header.
    const json = {
      taskId: call.taskId,
      operation: name(subject),
      deduplicates,
      key: 'sentAt' in call ? call.key : undefined,
    };
    return (await httpRequest(call, url() + path, { json })).json();
  };
  const operation = (name, { lookUp, ...options }) => ({
    ...options,
    retry: { initialDelay: 10 },
    execute: remote('/write', name, options.idempotent),
    reconcile: lookUp ? remote('/look-up', name) : undefined,
  });
  const tool = (options, rest) =>
    defineTool({
      description: 'A test tool.',
      input: z.object({ name: z.string() }),
      ...operation(({ name }) => `+${name}`, options),
      ...rest,
    });
  const write = (options) => tool(options, { compensate: operation(({ input }) => `-${input.name}`, options) });

  const tools = {
    keyed: write({ idempotent: true }),
    keyedBriefly: write({ idempotent: true, ...BRIEF }),
    lookedUp: write({ lookUp: true, ...BRIEF }),
    locked: { ...write({ idempotent: true, ...BRIEF }), locks: ({ name }) => name },
    upsert: write({ repeatable: true, ...BRIEF }),
    blind: write(BRIEF),
    email: tool({ lookUp: true, ...BRIEF }, { effect: 'irreversible' }),
    emailUnasked: tool(BRIEF, { effect: 'irreversible', approval: false }),
    search: defineTool({
      description: 'A test read.',
      input: z.object({ name: z.string() }),
      effect: 'read',
      execute: remote('/look-up', ({ name }) => name),
    }),
  };
  // The test is asked for each reply.
  const model = scriptedModel(async ({ input: taskId, turn }) => {
    const response = await fetch(`${url()}/turn`, { method: 'POST', body: JSON.stringify({ taskId, turn }) });
    return (await response.json()).reply;
  });
  return { tools, puppet: defineAgent({ name: 'puppet', model, tools }) };
}
