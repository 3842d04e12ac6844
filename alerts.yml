# Prometheus alert rules for Backstitch's workers. docs/operations.md says what to do about each.
groups:
  - name: backstitch-page
    rules:
      - alert: BackstitchCompensationFailed
        expr: sum by (tool) (increase(backstitch_compensations_failed_total[10m])) > 0
        labels: { severity: page }
        annotations:
          summary: Undoing {{ $labels.tool }} failed, and a rollback waits.
          description: Run `backstitch list --stuck --tool {{ $labels.tool }}`.

      # A failed compensation has the alert above.
      - alert: BackstitchEscalation
        expr: sum by (kind) (increase(backstitch_escalations_total{kind!="compensation_failed"}[10m])) > 0
        labels: { severity: page }
        annotations:
          summary: A task has escalated ({{ $labels.kind }}).
          description: Run `backstitch list --stuck`.

      - alert: BackstitchSuspiciousResults
        expr: |
          sum by (tool) (increase(backstitch_suspicious_results_total[15m]))
            / (sum by (tool) (increase(backstitch_tool_attempts_total{operation="call", result="success"}[15m])) >= 20)
            > 0.05
        labels: { severity: page }
        annotations:
          summary: Over 5% of the results of {{ $labels.tool }} are suspicious.
          description: The target may be answering with success and doing nothing. The worker's log has each warning.

  - name: backstitch-warn
    rules:
      - alert: BackstitchArgumentValidityLow
        expr: |
          sum by (agent) (increase(backstitch_model_tool_calls_total{validity="invalid"}[30m]))
            / (sum by (agent) (increase(backstitch_model_tool_calls_total[30m])) >= 20)
            > 1 - 0.85
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Under 85% of the calls of {{ $labels.agent }} are valid at the first try.

      - alert: BackstitchToolSuccessLow
        expr: |
          sum by (tool) (increase(backstitch_tool_attempts_total{operation="call", result!="success"}[15m]))
            / (sum by (tool) (increase(backstitch_tool_attempts_total{operation="call"}[15m])) >= 20)
            > 1 - 0.95
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Under 95% of the attempts of {{ $labels.tool }} succeed.

      - alert: BackstitchBreakerTripsHigh
        expr: |
          sum by (name) (increase(backstitch_breaker_trips_total[1h]))
            / (sum by (name) (increase(backstitch_tasks_total[1h])) >= 20)
            > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of the tasks of {{ $labels.name }} are stopped by a limit.

      - alert: BackstitchTurnsJumped
        expr: |
          sum by (name) (increase(backstitch_task_turns_sum[30m]))
            / (sum by (name) (increase(backstitch_task_turns_count[30m])) >= 20)
            > 1.5 * sum by (name) (increase(backstitch_task_turns_sum[1d] offset 30m))
            / sum by (name) (increase(backstitch_task_turns_count[1d] offset 30m))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The tasks of {{ $labels.name }} take over 1.5 times as many turns as in the day before.
