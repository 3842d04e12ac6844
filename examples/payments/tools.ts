import { defineTool, Rejected, Unavailable, type Call, type Context } from 'backstitch';
import Stripe from 'stripe';
import { z } from 'zod';

/** `stripeFor` looks the tenant's key up on the worker, so that it stays out of history. */
export function paymentTools(stripeFor: (context: Context) => Stripe) {
  const customer = z.string().startsWith('cus_');
  const cents = z.number().int().min(50);

  const chargeCard = defineTool({
    description: "Charge the customer's card on file.",
    input: z.object({ customer, cents, orderId: z.string() }),
    identity: ['orderId'],
    idempotent: true, // Stripe remembers a key for at least 24 hours, which is the default retention.
    async execute({ customer, cents, orderId }, call) {
      const charge = { customer, amount: cents, currency: 'eur', metadata: { orderId, key: call.key } };
      const { id } = await classified(stripeFor(call.context).charges.create(charge, optionsOf(call)));
      return { id };
    },
    // Stripe repeats a 500 for as long as it remembers the key, although the charge may have been made.
    async reconcile(_, { key, context, sentAt }) {
      const created = { gte: Math.floor(sentAt.getTime() / 1000) - 60 };
      for await (const { id, metadata, status } of stripeFor(context).charges.list({ created, limit: 100 })) {
        if (metadata.key === key && status !== 'failed') return { status: 'found', output: { id } };
      }
      return { status: 'not_found' };
    },
    compensate: {
      idempotent: true,
      execute: ({ output }, call) =>
        classified(stripeFor(call.context).refunds.create({ charge: output.id }, optionsOf(call))),
      async reconcile({ output }, { context }) {
        const { refunded } = await stripeFor(context).charges.retrieve(output.id);
        return { status: refunded ? 'found' : 'not_found' };
      },
    },
  });

  const setPlan = (id: string, plan: string, call: Call) =>
    classified(stripeFor(call.context).customers.update(id, { metadata: { plan } }, optionsOf(call)));

  const changePlan = defineTool({
    description: 'Put the customer on a plan.',
    input: z.object({ customer, plan: z.enum(['basic', 'pro']) }),
    idempotent: true,
    async capture({ customer }, { context }) {
      const found = await classified(stripeFor(context).customers.retrieve(customer));
      if (found.deleted) throw new Rejected('The customer has been deleted.');
      return found.metadata.plan ?? ''; // An empty string removes the field again.
    },
    execute: async ({ customer, plan }, call) => void (await setPlan(customer, plan, call)),
    compensate: { idempotent: true, execute: ({ input, before }, call) => setPlan(input.customer, before, call) },
  });

  const refundCharge = defineTool({
    description: 'Pay back part of an earlier charge.',
    input: z.object({ charge: z.string().startsWith('ch_'), cents }),
    effect: 'irreversible',
    idempotent: true,
    async execute({ charge, cents }, call) {
      const { id } = await classified(
        stripeFor(call.context).refunds.create({ charge, amount: cents }, optionsOf(call)),
      );
      return { id };
    },
  });

  return { chargeCard, changePlan, refundCharge };
}

/** Backstitch does the retrying. Stripe's client takes no signal, so its own time limit has to be the shorter. */
const optionsOf = ({ key }: Call): Stripe.RequestOptions => ({
  idempotencyKey: key,
  maxNetworkRetries: 0,
  timeout: 12_000,
});

/** Any other error, such as a dropped connection or a 500, leaves the outcome unknown. */
async function classified<T>(request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (cause) {
    const { errors } = Stripe;
    if (cause instanceof errors.StripeRateLimitError) throw new Unavailable(cause.message, { code: cause.code, cause });
    if (cause instanceof errors.StripeCardError || cause instanceof errors.StripeInvalidRequestError) {
      throw new Rejected(cause.message, { code: cause.decline_code || cause.code, cause });
    }
    // Stripe's message quotes part of the key.
    if (cause instanceof errors.StripeAuthenticationError || cause instanceof errors.StripePermissionError) {
      throw new Rejected('Stripe refused the API key.', { cause });
    }
    throw cause;
  }
}
