# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  # One replica of two may be down, but not both.
  - interval: 1m
    input_series:
      - series: up{job="flue", instance="a"}
        values: 0x30
      - series: up{job="flue", instance="b"}
        values: 1x10 0x19
    alert_rule_test:
      - {alertname: FlueApiDown, eval_time: 10m}
      - alertname: FlueApiDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {job: flue, severity: critical}
            exp_annotations:
              summary: No API replica answers Prometheus. Check the replicas and the scrape's token.

  # A store must be away for more than one scrape.
  - interval: 1m
    input_series:
      - series: flue_store_up{job="flue", store="redis"}
        values: 1 0 1x8 0x10
      - series: flue_store_up{job="flue", store="ledger"}
        values: 1x20
    alert_rule_test:
      - {alertname: FlueStoreDown, eval_time: 1m}
      - alertname: FlueStoreDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: flue, severity: critical, store: redis}
            exp_annotations:
              summary: An API replica cannot reach redis. Run `flue-workers doctor`.

  # An agent may have no worker while nothing waits for it.
  - interval: 1m
    input_series:
      - series: flue_submissions{job="flue", agent="support", status="queued"}
        values: 0x10 3x10
      - series: flue_agent_workers{job="flue", agent="support"}
        values: 0x21
    alert_rule_test:
      - {alertname: FlueAgentUnserved, eval_time: 10m}
      - alertname: FlueAgentUnserved
        eval_time: 14m
        exp_alerts:
          - exp_labels: {job: flue, severity: critical, agent: support}
            exp_annotations:
              summary: Messages wait for support, which no worker serves. Start one on its queue.

  # Passes stop while a worker is alive.
  - interval: 1m
    input_series:
      - series: flue_drive_passes_total{job="flue"}
        values: 0+60x10 600x10
      - series: flue_workers{job="flue"}
        values: 1x21
    alert_rule_test:
      - {alertname: FlueDriveStalled, eval_time: 10m}
      - alertname: FlueDriveStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: flue, severity: critical}
            exp_annotations:
              summary: Workers are up but make no drive passes. Run `flue-workers doctor`.

  # A short burst is no alert.
  - interval: 1m
    input_series:
      - series: flue_oldest_queued_seconds{job="flue", agent="support"}
        values: 0 90 90 0x7 90+60x10
    alert_rule_test:
      - {alertname: FlueBacklogOld, eval_time: 4m}
      - alertname: FlueBacklogOld
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: flue, severity: warning, agent: support}
            exp_annotations:
              summary: Messages to support wait over a minute for a slot. Add workers or raise a cap.

  # Replies begin quickly, then slowly.
  - interval: 1m
    input_series:
      - series: flue_first_token_seconds_bucket{job="flue", agent="support", le="15.0"}
        values: 0+10x20 200x20
      - series: flue_first_token_seconds_bucket{job="flue", agent="support", le="30.0"}
        values: 0+10x41
      - series: flue_first_token_seconds_bucket{job="flue", agent="support", le="+Inf"}
        values: 0+10x41
    alert_rule_test:
      - {alertname: FlueFirstTokenSlow, eval_time: 20m}
      - alertname: FlueFirstTokenSlow
        eval_time: 38m
        exp_alerts:
          - exp_labels: {job: flue, severity: warning, agent: support}
            exp_annotations:
              summary: The first token of support takes over 15 s. Check the backlog and the provider.

  # 4% then 8% fail, and a second replica changes neither share.
  - interval: 1m
    input_series:
      - series: flue_submissions_settled_total{job="flue", agent="support", outcome="failed", instance="a"}
        values: 0+4x20 88+8x20
      - series: flue_submissions_settled_total{job="flue", agent="support", outcome="completed", instance="a"}
        values: 0+96x41
      - series: flue_submissions_settled_total{job="flue", agent="support", outcome="failed", instance="b"}
        values: 0+4x20 88+8x20
      - series: flue_submissions_settled_total{job="flue", agent="support", outcome="completed", instance="b"}
        values: 0+96x41
    alert_rule_test:
      - {alertname: FlueSubmissionsFailing, eval_time: 20m}
      - alertname: FlueSubmissionsFailing
        eval_time: 38m
        exp_alerts:
          - exp_labels: {job: flue, severity: warning, agent: support}
            exp_annotations:
              summary: Over 5% fail for support. Run `flue-workers submissions list --outcome failed`.

  # Deploys and a single crash are no alert.
  - interval: 1m
    input_series:
      - series: flue_recoveries_total{job="flue", agent="support", reason="handed_over"}
        values: 0+5x50
      - series: flue_recoveries_total{job="flue", agent="support", reason="crashed"}
        values: 0 0 9x22 10+1x25
    alert_rule_test:
      - {alertname: FlueAttemptsCrashing, eval_time: 20m}
      - alertname: FlueAttemptsCrashing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: flue, severity: warning, agent: support}
            exp_annotations:
              summary: Attempts of support keep being cut off. Check the workers' memory and logs.

  # One stalled worker, or an emptied Redis, is no alert.
  - interval: 1m
    input_series:
      - series: flue_fenced_writes_total{job="flue"}
        values: 0 0 9x8 0x13 1+1x25
    alert_rule_test:
      - {alertname: FlueWritesFenced, eval_time: 20m}
      - alertname: FlueWritesFenced
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: flue, severity: warning}
            exp_annotations:
              summary: Attempts keep outliving their claims. Look for stalled workers, or raise FLUE_LEASE.
