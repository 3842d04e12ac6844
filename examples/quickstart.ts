import { defineAgent, defineTool } from 'backstitch';
import { createClient } from 'backstitch/client';
import { scriptedModel } from 'backstitch/testing';
import { createWorker, startDevServer } from 'backstitch/worker';
import { z } from 'zod';

const bank = new Map<string, number>();
const chargeCard = defineTool({
  description: 'Charge the card on file.',
  input: z.object({ cents: z.number().int().positive() }),
  idempotent: true, // the bank takes each key once, so a lost reply is safe to retry
  execute: ({ cents }, { key }) => void bank.set(key, cents),
  compensate: ({ input }, { key }) => void bank.set(key, -input.cents),
});
// Scripted to charge and then give up. Any AI SDK model goes here.
const model = scriptedModel([{ tool: 'chargeCard', args: { cents: 4200 } }, { tool: 'abort' }]);
const concierge = defineAgent({ name: 'concierge', model, tools: { chargeCard } });

async function main() {
  const { address, stop } = await startDevServer();
  const worker = await createWorker({ agents: [concierge], address });
  void worker.run();
  const tasks = await createClient({ address });
  const outcome = await tasks.run('concierge', { id: `trip-${Date.now()}`, input: 'Lisbon, 3 to 6 May' });
  console.log(outcome.status, [...bank.values()]); // rolled_back [ 4200, -4200 ]
  await Promise.all([tasks.close(), worker.shutdown()]).finally(stop);
}
void main();
