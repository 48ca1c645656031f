# Every API replica reports the whole deployment, so each rule takes `max` over replicas before any `sum`.
groups:
  - name: flue
    rules:
      - alert: FlueApiDown
        expr: max by (job) (up{job="flue"}) == 0 or absent(up{job="flue"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No API replica answers Prometheus. Check the replicas and the scrape's token.

      - alert: FlueStoreDown
        expr: min by (job, store) (flue_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An API replica cannot reach {{ $labels.store }}. Run `flue-workers doctor`.

      - alert: FlueAgentUnserved
        expr: |
          max by (job, agent) (flue_submissions{status="queued"}) > 0
          unless max by (job, agent) (flue_agent_workers) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Messages wait for {{ $labels.agent }}, which no worker serves. Start one on its queue.

      - alert: FlueDriveStalled
        expr: max by (job) (rate(flue_drive_passes_total[2m])) == 0 and max by (job) (flue_workers) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Workers are up but make no drive passes. Run `flue-workers doctor`.

      - alert: FlueBacklogOld
        expr: max by (job, agent) (flue_oldest_queued_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Messages to {{ $labels.agent }} wait over a minute for a slot. Add workers or raise a cap.

      - alert: FlueFirstTokenSlow
        expr: |
          histogram_quantile(0.95, max by (job, agent, le) (rate(flue_first_token_seconds_bucket[5m]))) > 15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The first token of {{ $labels.agent }} takes over 15 s. Check the backlog and the provider.

      - alert: FlueSubmissionsFailing
        expr: |
          max by (job, agent) (rate(flue_submissions_settled_total{outcome="failed"}[5m]))
          / sum by (job, agent) (max by (job, agent, outcome) (rate(flue_submissions_settled_total[5m])))
          > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% fail for {{ $labels.agent }}. Run `flue-workers submissions list --outcome failed`.

      - alert: FlueAttemptsCrashing
        expr: |
          sum by (job, agent) (
            max by (job, agent, reason) (increase(flue_recoveries_total{reason!="handed_over"}[5m]))
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Attempts of {{ $labels.agent }} keep being cut off. Check the workers' memory and logs.

      - alert: FlueWritesFenced
        expr: max by (job) (increase(flue_fenced_writes_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Attempts keep outliving their claims. Look for stalled workers, or raise FLUE_LEASE.
