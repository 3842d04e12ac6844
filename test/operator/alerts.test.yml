rule_files: [../../alerts.yml]
evaluation_interval: 5m

# Whatever is named "bad" is just past its threshold, and "good" just inside it.
tests:
  - interval: 5m
    input_series:
      - { series: 'backstitch_compensations_failed_total{tool="bad"}', values: '0x35 1' }
      - { series: 'backstitch_compensations_failed_total{tool="good"}', values: '1x36' }
      - { series: 'backstitch_escalations_total{kind="unknown_outcome"}', values: '0x35 1' }
      - { series: 'backstitch_escalations_total{kind="compensation_failed"}', values: '0x35 1' }
      - { series: 'backstitch_suspicious_results_total{tool="bad"}', values: '0+6x36' }
      - { series: 'backstitch_suspicious_results_total{tool="good"}', values: '0+4x36' }
      - { series: 'backstitch_suspicious_results_total{tool="rare"}', values: '0+1x36' }
      - { series: 'backstitch_tool_attempts_total{tool="bad",operation="call",result="success"}', values: '0+94x36' }
      - { series: 'backstitch_tool_attempts_total{tool="bad",operation="call",result="unknown"}', values: '0+6x36' }
      - { series: 'backstitch_tool_attempts_total{tool="good",operation="call",result="success"}', values: '0+96x36' }
      - { series: 'backstitch_tool_attempts_total{tool="good",operation="call",result="rejected"}', values: '0+4x36' }
      - { series: 'backstitch_tool_attempts_total{tool="rare",operation="call",result="success"}', values: '0+1x36' }
      - { series: 'backstitch_model_tool_calls_total{agent="bad",validity="valid"}', values: '0+84x36' }
      - { series: 'backstitch_model_tool_calls_total{agent="bad",validity="invalid"}', values: '0+16x36' }
      - { series: 'backstitch_model_tool_calls_total{agent="good",validity="valid"}', values: '0+86x36' }
      - { series: 'backstitch_model_tool_calls_total{agent="good",validity="invalid"}', values: '0+14x36' }
      - { series: 'backstitch_tasks_total{name="bad"}', values: '0+1000x36' }
      - { series: 'backstitch_breaker_trips_total{name="bad"}', values: '0+11x36' }
      - { series: 'backstitch_tasks_total{name="good"}', values: '0+1000x36' }
      - { series: 'backstitch_breaker_trips_total{name="good"}', values: '0+9x36' }
      - { series: 'backstitch_task_turns_count{name="bad"}', values: '0+10x36' }
      - { series: 'backstitch_task_turns_sum{name="bad"}', values: '0+50x28 1500+100x7' }
      - { series: 'backstitch_task_turns_count{name="good"}', values: '0+10x36' }
      - { series: 'backstitch_task_turns_sum{name="good"}', values: '0+50x28 1470+70x7' }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 3h
        exp_samples:
          - {
              value: 1,
              labels: 'ALERTS{alertstate="firing",severity="page",alertname="BackstitchCompensationFailed",tool="bad"}',
            }
          - {
              value: 1,
              labels: 'ALERTS{alertstate="firing",severity="page",alertname="BackstitchEscalation",kind="unknown_outcome"}',
            }
          - {
              value: 1,
              labels: 'ALERTS{alertstate="firing",severity="page",alertname="BackstitchSuspiciousResults",tool="bad"}',
            }
          - {
              value: 1,
              labels: 'ALERTS{alertstate="firing",severity="warning",alertname="BackstitchArgumentValidityLow",agent="bad"}',
            }
          - {
              value: 1,
              labels: 'ALERTS{alertstate="firing",severity="warning",alertname="BackstitchToolSuccessLow",tool="bad"}',
            }
          - {
              value: 1,
              labels: 'ALERTS{alertstate="firing",severity="warning",alertname="BackstitchBreakerTripsHigh",name="bad"}',
            }
          - {
              value: 1,
              labels: 'ALERTS{alertstate="firing",severity="warning",alertname="BackstitchTurnsJumped",name="bad"}',
            }
