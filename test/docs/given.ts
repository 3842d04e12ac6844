// What the samples take for granted: names from an earlier sample, and the reader's own code.
import type { PayloadCodec } from '@temporalio/common';
import type { LanguageModelV4 } from '@ai-sdk/provider';
import type * as backstitch from 'backstitch';
import type * as client from 'backstitch/client';
import type { Pool } from 'pg';
import type * as app from './app.js';

declare module 'backstitch' {
  interface Context {
    tenant?: string;
    language?: string;
  }
}

declare global {
  const defineAgent: typeof backstitch.defineAgent;
  const defineTool: typeof backstitch.defineTool;
  const createWorker: typeof import('backstitch/worker').createWorker;
  const scriptedModel: typeof import('backstitch/testing').scriptedModel;
  const z: typeof import('zod').z;
  const webhook: typeof import('../../examples/webhook.js').webhook;

  const concierge: typeof app.concierge;
  const checkout: typeof app.checkout;
  const tools: typeof import('./tools.js').tools;
  const tasks: client.TaskClient<client.TasksOf<typeof app>>;
  const task: client.TaskHandle;
  const question: client.OpenQuestion;
  const reply: client.Reply<string>;
  const context: backstitch.Context;
  const model: LanguageModelV4;
  const id: string, messageId: string, text: string, tenant: string, cursor: string, workflowsPath: string;

  const activities: object;
  const encryptingCodec: PayloadCodec;
  const db: Pool;
  const flags: { number(name: string): Promise<number> };
  const order: { orderId: string; cents: number };
  const orders: { addressOf(id: string): Promise<string>; setAddress(id: string, address: string): Promise<void> };
  const hotels: { book(stay: object): Promise<{ id: string }>; cancel(id: string): Promise<void> };
  const bank: { refund(input: object, key: string): Promise<{ id: string }> };
  const response: { json(body: object): void };
  class SoldOut extends Error {}
  function showTwoButtons(about: object): Promise<boolean>;
  function allowed(tenant?: string): string[];
  function waitingIn(language?: string): string;
  function show(reply: client.Reply<unknown>, cursor: string): void;
}
