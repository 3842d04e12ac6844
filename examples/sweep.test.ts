import { test } from 'node:test';
import { defineAgent, defineTool } from 'backstitch';
import { scriptedModel, sweep } from 'backstitch/testing';
import { z } from 'zod';

const bank = new Map<string, number>();
const chargeCard = defineTool({
  description: 'Charge the card on file.',
  input: z.object({ cents: z.number().int().positive() }),
  idempotent: true,
  execute: ({ cents }, { key }) => void bank.set(key, cents),
  compensate: { idempotent: true, execute: ({ input }, { key }) => void bank.set(key, -input.cents) },
});
const concierge = defineAgent({ name: 'concierge', model: 'anthropic/claude-sonnet-4.5', tools: { chargeCard } });

function scenario() {
  bank.clear();
  return {
    agent: concierge,
    model: scriptedModel([{ tool: 'chargeCard', args: { cents: 4200 } }, 'Done.']),
    input: 'Lisbon, 3 to 6 May',
    snapshot: () => ({ charged: [...bank.values()].reduce((sum, cents) => sum + cents, 0) }),
  };
}

await test('a trip is all or nothing', async () => void (await sweep(scenario)));
