# Alert rules for Bridle's metrics. docs/operations.md says what to do about each.
# BridleDown expects the scrape job to be named "bridle".
groups:
  - name: bridle
    rules:
      - alert: BridleDown
        expr: up{job="bridle"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The gate does not answer, so no loss limit is enforced and no stop is repaired."

      - alert: BridleSignerUnauthorized
        expr: bridle_problem_duration_seconds{code="SIGNER_UNAUTHORIZED"} > 5
        labels: {severity: critical}
        annotations:
          summary: "The venue rejects the signer, so nothing can be closed or protected."

      - alert: BridleUnprotectedPosition
        expr: bridle_problem_duration_seconds{code="NO_STOP_LOSS"} > 15
        labels: {severity: critical}
        annotations:
          summary: "The position in {{ $labels.symbol }} has no stop."

      - alert: BridleStaleData
        expr: bridle_problem_duration_seconds{code="STALE_DATA"} > 5
        labels: {severity: critical}
        annotations:
          summary: "The data of {{ or $labels.symbol \"the account\" }} is stale."

      - alert: BridleStoreUnavailable
        expr: bridle_problem_duration_seconds{code="STORE_UNAVAILABLE"} > 15
        labels: {severity: critical}
        annotations:
          summary: "The store is unavailable, so entries are refused."

      - alert: BridleHalted
        expr: bridle_problem_duration_seconds{code=~"HALTED_.*|KILL_SWITCH_ACTIVE"}
        labels: {severity: critical}
        annotations:
          summary: "Trading is halted: {{ $labels.code }}."

      - alert: BridleCannotEnter
        expr: bridle_can_enter == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No entry has been possible for 15 minutes."

      - alert: BridleNearLossLimit
        expr: bridle_limit_usage_ratio{limit=~"daily_loss|drawdown"} > 0.8
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.limit }} limit is used."

      - alert: BridleSignerExpiring
        expr: bridle_problem_duration_seconds{code="SIGNER_EXPIRING"}
        labels: {severity: warning}
        annotations:
          summary: "The signer expires within seven days."

      - alert: BridleRequestBudgetLow
        expr: bridle_entry_requests_left < 1000
        labels: {severity: warning}
        annotations:
          summary: "The request budget allows {{ $value }} more entries."

      - alert: BridleClockSkewed
        expr: bridle_problem_duration_seconds{code="CLOCK_SKEWED"} > 60
        labels: {severity: warning}
        annotations:
          summary: "This machine's clock differs from the venue's by over five seconds."

      - alert: BridleLogUnavailable
        expr: bridle_problem_duration_seconds{code="LOG_UNAVAILABLE"} > 15
        labels: {severity: warning}
        annotations:
          summary: "The decision log cannot be written."

      - alert: BridleOrdersFailing
        expr: sum without (tool, outcome, code) (rate(bridle_decisions_total{outcome=~"rejected|failed"}[5m])) / sum without (tool, outcome, code) (rate(bridle_decisions_total{outcome!="refused"}[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over half of the requests that pass the gate are rejected or fail."

      - alert: BridleSlowIO
        expr: histogram_quantile(0.9, rate(bridle_io_duration_seconds_bucket[5m])) > 2.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "One {{ $labels.operation }} in ten takes over 2.5 seconds."
