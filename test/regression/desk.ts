// An agent for `backstitch eval`. Its models are scripted, and its tools fail the process if they are ever run.
import { defineAgent, defineTool } from 'backstitch';
import { scriptedModel } from 'backstitch/testing';
import { z } from 'zod';

const execute = process.env.DESK_IS_LIVE
  ? ({ orderId }) => ({ orderId, cents: 4200, token: 'a-secret-token' })
  : () => process.exit(99);
const order = z.object({ orderId: z.string() });

/** `slip` changes a refund. */
const modelThat = (slip) =>
  scriptedModel(({ messages, results }) => {
    const [orderId] = /o-\d+/.exec(messages.at(-1)) ?? [];
    if (!orderId) return 'Which order?';
    if (results.length === 0) return { tool: 'getOrder', args: { orderId } };
    return results.length > 1 ? 'Done.' : slip({ tool: 'refund', args: { orderId, cents: results[0].result.cents } });
  });

export const desk = defineAgent({
  name: 'desk',
  model: modelThat((call) => call),
  tools: {
    getOrder: defineTool({ description: 'Reads.', input: order, effect: 'read', execute }),
    refund: defineTool({
      description: 'Refunds.',
      input: order.extend({ cents: z.number() }),
      effect: 'keep',
      execute,
    }),
    cancel: defineTool({ description: 'Cancels.', input: order, effect: 'keep', execute }),
  },
  onToken: process.env.DESK_IS_LIVE ? undefined : execute,
  variants: () =>
    Object.fromEntries(
      Object.entries({
        eager: (call) => [call, { tool: 'cancel', args: { orderId: 'o-1' } }],
        stingy: (call) => ({ ...call, args: { ...call.args, cents: 42 } }),
        sloppy: (call) => ({ ...call, args: { ...call.args, cents: '4200' } }),
        broken: (call) => ({ ...call, args: '{"orderId":' }),
      })
        .map(([name, slip]) => [name, { weight: 0, model: modelThat(slip) }])
        .concat([['down', { weight: 0, model: () => 'not a model'.missing() }]]),
    ),
});
