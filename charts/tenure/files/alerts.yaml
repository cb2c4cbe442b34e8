# Prometheus alert rules for `tenure serve`. Scrape every replica under one job, as prometheus.yaml does.
groups:
  - name: tenure
    rules:
      - alert: TenurePromiseAtRisk
        expr: max by (job, tenant) (tenure_promises_at_risk) > 0
        labels: {severity: critical}
        annotations:
          summary: "A promise to {{ $labels.tenant }} is at risk"
          description: GET /v1/status names the job or reservation, and the cause.

      # The count is the ledger's, so a new leader carries it on: compare across replicas.
      - alert: TenurePromiseBroken
        expr: >
          max by (job, promise) (tenure_promises_broken_total)
          > min by (job, promise) (min_over_time(tenure_promises_broken_total[1h]))
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.promise }} promise was broken in the last hour"
          description: The tenant's invoice names the job, and `tenure why JOB` tells its story.

      - alert: TenureUnknownEffect
        expr: max by (job) (tenure_unknown_effects) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An effect's outcome is unknown, and moves on its fabric have stopped
          description: See `tenure effects`. If observation does not settle it, two operators must `tenure resolve` it.

      - alert: TenurePrerequisiteLost
        expr: max by (job, prerequisite) (tenure_prerequisite_lacking) > 0
        labels: {severity: critical}
        annotations:
          summary: "Prerequisite {{ $labels.prerequisite }} does not hold"
          description: Nothing new starts in its scope, and running work follows its class's disposition.

      # A replica that is down, or cannot check the scraper's token, reports nothing at all.
      - alert: TenureNoLeader
        expr: group by (job) (up{job="tenure"}) unless group by (job) (tenure_leader == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No replica is seen to lead, and the other alerts are blind
          description: Check the replicas' logs, the database, and that the scraper's token has not expired.
