# For `promtool test rules`. Each case asks which alerts fire at a time.
rule_files: [../../examples/monitoring/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: nothing fires on a healthy pair, nor for promises that were broken before a change of leader
    interval: 1m
    input_series:
      - {series: 'up{job="tenure",instance="1"}', values: 1x10}
      - {series: 'up{job="tenure",instance="2"}', values: 1x10}
      - {series: 'tenure_leader{job="tenure",instance="1"}', values: 1 1 1 0 0 0 0}
      - {series: 'tenure_leader{job="tenure",instance="2"}', values: 0 0 0 1 1 1 1}
      - {series: 'tenure_promises_broken_total{job="tenure",instance="1",promise="start"}', values: 7 7 7 stale}
      - {series: 'tenure_promises_broken_total{job="tenure",instance="2",promise="start"}', values: _ _ _ 7 7 7 7}
      - {series: 'tenure_promises_at_risk{job="tenure",instance="2",tenant="a"}', values: _ _ _ 0 0 0 0}
      - {series: 'tenure_unknown_effects{job="tenure",instance="2"}', values: _ _ _ 0 0 0 0}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
      - {expr: ALERTS, eval_time: 6m, exp_samples: []}

  - name: a promise that breaks during a change of leader fires for an hour
    interval: 1m
    input_series:
      - {series: 'tenure_promises_broken_total{job="tenure",instance="1",promise="start"}', values: 0 0 0 stale}
      - {series: 'tenure_promises_broken_total{job="tenure",instance="2",promise="start"}', values: _ _ _ _ 1x80}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 5m
        exp_samples:
          - labels: ALERTS{alertname="TenurePromiseBroken",alertstate="firing",job="tenure",promise="start",severity="warning"}
            value: 1
      - {expr: ALERTS, eval_time: 70m, exp_samples: []}

  - name: a risk, an unknown effect and a lost prerequisite fire while they last
    interval: 1m
    input_series:
      - {series: 'tenure_promises_at_risk{job="tenure",instance="1",tenant="a"}', values: 0 2 2 2 0}
      - {series: 'tenure_unknown_effects{job="tenure",instance="1"}', values: 0 1 1 1 0}
      - {series: 'tenure_prerequisite_lacking{job="tenure",instance="1",prerequisite="sealed"}', values: _ 1 1 1 stale}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 3m
        exp_samples:
          - labels: ALERTS{alertname="TenurePromiseAtRisk",alertstate="firing",job="tenure",tenant="a",severity="critical"}
            value: 1
          - labels: ALERTS{alertname="TenureUnknownEffect",alertstate="firing",job="tenure",severity="critical"}
            value: 1
          - labels: ALERTS{alertname="TenurePrerequisiteLost",alertstate="firing",job="tenure",prerequisite="sealed",severity="critical"}
            value: 1
      - {expr: ALERTS, eval_time: 5m, exp_samples: []}

  - name: no leader fires when all stand by, and when none can be scraped
    interval: 1m
    input_series:
      - {series: 'up{job="tenure",instance="1"}', values: 1 1 1 1 0 0 0 0}
      - {series: 'tenure_leader{job="tenure",instance="1"}', values: 1 0 0 1 stale}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 2m
        exp_samples: &no_leader
          - labels: ALERTS{alertname="TenureNoLeader",alertstate="firing",job="tenure",severity="critical"}
            value: 1
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
      - {expr: ALERTS, eval_time: 6m, exp_samples: *no_leader}
