import { defineTool, httpRequest, type Call } from 'backstitch';
import { z } from 'zod';

const SERVICES = process.env.SERVICES_URL ?? 'http://127.0.0.1:4000';

interface Created {
  id: string;
}

async function post(call: Call, path: string, body: object): Promise<Created> {
  const response = await httpRequest(call, SERVICES + path, { json: { ...body, trip: call.taskId } });
  return (await response.json()) as Created;
}

async function get<Result>(call: Call, path: string, query: Record<string, string>): Promise<Result> {
  const response = await httpRequest(call, `${SERVICES}${path}?${new URLSearchParams(query).toString()}`);
  return (await response.json()) as Result;
}

export const searchFlights = defineTool({
  description: 'Find flights to a city, with their prices in cents.',
  input: z.object({ to: z.string() }),
  effect: 'read',
  execute: (input, call) => get<{ flight: string; cents: number }[]>(call, '/flights', input),
});

// The airline honours idempotency keys, so a request in doubt is simply sent again.
export const bookFlight = defineTool({
  description: 'Book a flight that searchFlights found.',
  input: z.object({ flight: z.string() }),
  idempotent: true,
  execute: (input, call) => post(call, '/flights', input),
  compensate: { idempotent: true, execute: ({ output }, call) => post(call, '/flights/cancel', output) },
});

// The hotel ignores keys. The key goes along as a reference, by which a booking in doubt can be looked up.
export const bookHotel = defineTool({
  description: 'Book a hotel room, at 9000 cents a night.',
  input: z.object({ city: z.string(), nights: z.number().int().positive() }),
  timeout: '4s',
  execute: (input, call) => post(call, '/hotels', { ...input, reference: call.key }),
  async reconcile(_, call) {
    const [booking] = await get<Created[]>(call, '/hotels', { reference: call.key });
    return booking ? { status: 'found', output: { id: booking.id } } : { status: 'not_found' };
  },
  compensate: { repeatable: true, execute: ({ output }, call) => post(call, '/hotels/cancel', output) },
});

export const chargeCard = defineTool({
  description: "Charge the traveller's card for the whole trip.",
  input: z.object({ cents: z.number().int().positive() }),
  idempotent: true,
  execute: (input, call) => post(call, '/charges', input),
  compensate: {
    idempotent: true,
    // Fewer than the default, so that the demo reaches a person within seconds.
    retry: { attempts: 3, initialDelay: '500ms' },
    execute: ({ output }, call) => post(call, '/refunds', output),
  },
});

export const sendReceipt = defineTool({
  description: 'Email the receipt to the traveller.',
  input: z.object({ to: z.email() }),
  effect: 'irreversible',
  execute: (input, call) => post(call, '/mail', input),
});
