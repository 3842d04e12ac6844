import type { MetricMeter } from '@temporalio/common';
import type { Meters } from '../activities/host.js';
import type { Registry } from '../activities/registry.js';
import { operationOf } from '../core/attempt-request.js';
import type { Answer, Began } from '../core/entries.js';
import type { AttemptRequest } from '../core/ports.js';
import { ESCALATIONS } from '../core/questions.js';
import type { Observation } from '../protocol/envelope.js';

const COUNTERS = {
  compensations_failed: 'Compensations that went to an operator.',
  escalations: 'Questions that a task could not settle.',
  approvals: 'Requests for approval.',
  tool_attempts: 'Attempts of calls, compensations and look-ups, by how they ended.',
  suspicious_results: "Results that their tool's check warned of.",
  unknown_outcomes: 'Attempts of writes and compensations that may or may not have landed.',
  model_tool_calls: "A model's calls other than repairs, by the validity of their arguments.",
  repeats_prevented: "A model's repeated writes that were not sent.",
  breaker_trips: 'Tasks that were stopped by a limit.',
  tasks: 'Tasks that have ended, by outcome.',
};

export const HISTOGRAM_BUCKETS = {
  backstitch_tool_duration_milliseconds: [10, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000],
  backstitch_task_turns: [1, 2, 3, 5, 8, 13, 20, 50, 100, 200],
  backstitch_task_tokens: [1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6, 1e7],
};

type Tags = Record<string, string>;

const labelled = (variant: string | undefined): Tags => (variant === undefined ? {} : { variant });

/** Backstitch's metrics, on the meter of Temporal's runtime. Only definitions name a label's value, never a model. */
export class Metrics implements Meters {
  private readonly counters;
  private readonly histograms;

  constructor(meter: MetricMeter, registry: Registry) {
    this.counters = new Map(
      Object.entries(COUNTERS).map(([name, help]) => [
        name,
        meter.createCounter(`backstitch_${name}_total`, undefined, help),
      ]),
    );
    this.histograms = new Map(Object.keys(HISTOGRAM_BUCKETS).map((name) => [name, meter.createHistogram(name, 'int')]));

    // Prometheus sees no increase in a counter that first appears as 1.
    for (const kind of ESCALATIONS) this.count('escalations', { kind }, 0);
    for (const [tool, { compensation, check }] of [undefined, ...registry.agents.keys()].flatMap((agent) => [
      ...registry.toolsOf(agent),
    ])) {
      if (compensation) this.count('compensations_failed', { tool }, 0);
      if (check) this.count('suspicious_results', { tool }, 0);
    }
  }

  onAttempt(request: AttemptRequest, answer: Answer, isRead: boolean, milliseconds: number): void {
    const { tool, lookUp, variant } = request;
    const operation = lookUp ? 'look_up' : operationOf(request);
    const inDoubt = answer.kind === 'unknown' && !lookUp && !isRead;
    const result = inDoubt ? 'unknown' : 'problem' in answer ? answer.problem.kind : 'success';
    this.count('tool_attempts', { tool, operation, result, ...labelled(variant) });
    this.record('backstitch_tool_duration_milliseconds', milliseconds, { tool, operation });
    if (inDoubt) this.count('unknown_outcomes', { tool });
    if (answer.kind === 'returned' && answer.notes?.warning && !lookUp) this.count('suspicious_results', { tool });
  }

  onModelCall({ name: agent, variant }: Began, tool: string, validity: string): void {
    this.count('model_tool_calls', { agent, tool, validity, ...labelled(variant) });
  }

  observe(observation: Observation): void {
    if (observation.type === 'repeat') return this.count('repeats_prevented', { tool: observation.tool });
    if (observation.type === 'asked') {
      const { kind, tool } = observation;
      if (kind === 'compensation_failed') this.count('compensations_failed', { tool });
      if (kind === 'approval') this.count('approvals', { tool });
      else if (kind !== 'confirmation') this.count('escalations', { kind });
      return;
    }
    const { status, reason = '', breaker, used } = observation;
    const task = { name: observation.name, ...labelled(observation.variant) };
    this.count('tasks', { ...task, outcome: status, reason });
    if (breaker) this.count('breaker_trips', { ...task, breaker });
    if (!used) return;
    this.record('backstitch_task_turns', used.turns, task);
    this.record('backstitch_task_tokens', used.tokens, task);
  }

  private count(name: keyof typeof COUNTERS, tags: Tags, by = 1): void {
    this.counters.get(name)?.add(by, tags);
  }

  private record(name: keyof typeof HISTOGRAM_BUCKETS, value: number, tags: Tags): void {
    this.histograms.get(name)?.record(value, tags);
  }
}
