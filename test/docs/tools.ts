// The module that the samples import their tools from.
import { defineTool } from 'backstitch';
import { z } from 'zod';

const input = z.object({ orderId: z.string(), cents: z.number() });
const write = defineTool({ input, execute: () => ({ id: '' }), compensate() {} });

export const [reserveStock, chargeCard, bookFlight] = [write, write, write];
export const sendReceipt = defineTool({ input, effect: 'irreversible', execute() {} });
export const tools = { reserveStock, chargeCard, sendReceipt };
