import { isSpanContextValid, trace } from '@opentelemetry/api';
import type { Trace } from '../core/entries.js';

/** The caller's span, if OpenTelemetry is set up. Baggage stays behind, since history is no place for it. */
export function activeTrace(): Trace | undefined {
  const span = trace.getActiveSpan()?.spanContext();
  if (!span || !isSpanContextValid(span)) return undefined;
  return { traceId: span.traceId, spanId: span.spanId, traceFlags: span.traceFlags };
}
