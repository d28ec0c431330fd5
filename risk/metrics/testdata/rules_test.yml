# Run by TestRulesFireOnlyForTheirCause, through promtool.
rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: a healthy gate, and problems that end within seconds
    interval: 1m
    input_series:
      - {series: 'up{job="bridle"}', values: 1 0 1x20}
      - {series: bridle_can_enter, values: 0x10 1x10}
      - {series: 'bridle_problem_duration_seconds{code="NO_STOP_LOSS",symbol="ETH"}', values: 1x20}
      - {series: 'bridle_problem_duration_seconds{code="STALE_DATA"}', values: 1x20}
      - {series: 'bridle_limit_usage_ratio{limit="daily_loss"}', values: 0.8x20}
      - {series: 'bridle_limit_usage_ratio{limit="position"}', values: 1x20}
      - {series: bridle_entry_requests_left, values: 1000x20}
      - {series: 'bridle_decisions_total{outcome="accepted"}', values: 0+3x20}
      - {series: 'bridle_decisions_total{outcome="rejected"}', values: 0+1x20}
      - {series: 'bridle_decisions_total{outcome="refused"}', values: 0+100x20}
      - {series: 'bridle_io_duration_seconds_bucket{operation="send",le="2.5"}', values: 0+10x20}
      - {series: 'bridle_io_duration_seconds_bucket{operation="send",le="+Inf"}', values: 0+10x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 20m, exp_samples: []}

  - name: every cause
    interval: 1m
    input_series:
      - {series: 'up{job="bridle"}', values: 0x20}
      - {series: bridle_can_enter, values: 0x20}
      - {series: 'bridle_problem_duration_seconds{code="SIGNER_UNAUTHORIZED"}', values: 0+60x20}
      - {series: 'bridle_problem_duration_seconds{code="NO_STOP_LOSS",symbol="ETH"}', values: 0+60x20}
      - {series: 'bridle_problem_duration_seconds{code="STALE_DATA"}', values: 0+60x20}
      - {series: 'bridle_problem_duration_seconds{code="STORE_UNAVAILABLE"}', values: 0+60x20}
      - {series: 'bridle_problem_duration_seconds{code="HALTED_DAILY_LOSS"}', values: 0+60x20}
      - {series: 'bridle_problem_duration_seconds{code="SIGNER_EXPIRING"}', values: 0+60x20}
      - {series: 'bridle_problem_duration_seconds{code="CLOCK_SKEWED"}', values: 0+60x20}
      - {series: 'bridle_problem_duration_seconds{code="LOG_UNAVAILABLE"}', values: 0+60x20}
      - {series: 'bridle_limit_usage_ratio{limit="drawdown"}', values: 0.9x20}
      - {series: bridle_entry_requests_left, values: 999x20}
      - {series: 'bridle_decisions_total{outcome="accepted"}', values: 0+1x20}
      - {series: 'bridle_decisions_total{outcome="failed"}', values: 0+3x20}
      - {series: 'bridle_io_duration_seconds_bucket{operation="send",le="2.5"}', values: 0+5x20}
      - {series: 'bridle_io_duration_seconds_bucket{operation="send",le="10"}', values: 0+10x20}
      - {series: 'bridle_io_duration_seconds_bucket{operation="send",le="+Inf"}', values: 0+10x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BridleDown"}', value: 1}
          - {labels: '{alertname="BridleSignerUnauthorized"}', value: 1}
          - {labels: '{alertname="BridleUnprotectedPosition"}', value: 1}
          - {labels: '{alertname="BridleStaleData"}', value: 1}
          - {labels: '{alertname="BridleStoreUnavailable"}', value: 1}
          - {labels: '{alertname="BridleHalted"}', value: 1}
          - {labels: '{alertname="BridleCannotEnter"}', value: 1}
          - {labels: '{alertname="BridleNearLossLimit"}', value: 1}
          - {labels: '{alertname="BridleSignerExpiring"}', value: 1}
          - {labels: '{alertname="BridleRequestBudgetLow"}', value: 1}
          - {labels: '{alertname="BridleClockSkewed"}', value: 1}
          - {labels: '{alertname="BridleLogUnavailable"}', value: 1}
          - {labels: '{alertname="BridleOrdersFailing"}', value: 1}
          - {labels: '{alertname="BridleSlowIO"}', value: 1}
    alert_rule_test:
      - alertname: BridleStaleData
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, code: STALE_DATA}
            exp_annotations: {summary: The data of the account is stale.}
