import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { LanguageModel } from 'ai';
import { scriptedModel, type ScriptedReply } from 'backstitch/testing';

const PLAN: ScriptedReply[] = [
  { tool: 'searchFlights', args: { to: 'Lisbon' } },
  { tool: 'bookFlight', args: { flight: 'TP 1351' } },
  { tool: 'bookHotel', args: { city: 'Lisbon', nights: 3 } },
  [
    { tool: 'chargeCard', args: { cents: 45900 } },
    { tool: 'sendReceipt', args: { to: 'traveller@example.com' } },
  ],
  'Your trip to Lisbon is booked, and a receipt is on its way.',
];

const scripted = scriptedModel(({ turn, results, notices }) => {
  const trouble = results.find(({ status }) => status === 'error')?.message ?? notices[0];
  return (trouble ? undefined : PLAN[turn]) ?? { tool: 'abort', args: { reason: trouble } };
});

/** Scripted, unless DEMO_MODEL is `anthropic:<model>` or `openai:<model>`. */
export function chooseModel(setting = process.env.DEMO_MODEL): { model: LanguageModel; label: string } {
  if (!setting) return { model: scripted, label: 'scripted (set DEMO_MODEL for a real one)' };
  const [, provider, id = ''] = /^(anthropic|openai):(.+)$/.exec(setting) ?? [];
  const { ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENAI_BASE_URL } = process.env;

  if (provider === 'anthropic' && ANTHROPIC_API_KEY) return { model: createAnthropic()(id), label: setting };
  if (provider === 'openai' && (OPENAI_API_KEY || OPENAI_BASE_URL)) {
    const baseURL = OPENAI_BASE_URL || 'https://api.openai.com/v1';
    return { model: createOpenAICompatible({ name: 'openai', baseURL, apiKey: OPENAI_API_KEY })(id), label: setting };
  }
  throw new Error(
    'DEMO_MODEL has to be anthropic:<model>, with ANTHROPIC_API_KEY set, or openai:<model>, with OPENAI_API_KEY or ' +
      'OPENAI_BASE_URL set.',
  );
}
