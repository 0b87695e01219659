rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: each unhealthy endpoint alerts once, however many replicas report it
    interval: 1m
    input_series:
      - {series: 'entrega_store_up{instance="a"}', values: 1x30}
      - {series: 'entrega_endpoint_unhealthy{instance="a",endpoint_namespace="shop",endpoint="crm",state="degraded"}', values: 1 1 1 stale}
      - {series: 'entrega_endpoint_unhealthy{instance="a",endpoint_namespace="shop",endpoint="crm",state="disabled"}', values: _ _ _ 1x20}
      - {series: 'entrega_endpoint_unhealthy{instance="b",endpoint_namespace="shop",endpoint="crm",state="disabled"}', values: _ _ _ 1x20}
      - {series: 'entrega_endpoint_unhealthy{instance="a",endpoint_namespace="shop",endpoint="erp",state="not_ready"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 0m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 2m
        expr: count by (alertname, endpoint) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EntregaEndpointDegraded",endpoint="crm"}', value: 1}]
      - eval_time: 11m
        expr: count by (alertname, endpoint) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="EntregaEndpointDisabled",endpoint="crm"}', value: 1}
          - {labels: '{alertname="EntregaEndpointNotReady",endpoint="erp"}', value: 1}
  - name: only a large backlog that keeps growing alerts
    interval: 1m
    input_series:
      - {series: 'entrega_backlog_deliveries{endpoint_namespace="growing"}', values: 2000+100x30}
      - {series: 'entrega_backlog_deliveries{endpoint_namespace="draining"}', values: 9000-100x30}
      - {series: 'entrega_backlog_deliveries{endpoint_namespace="steady"}', values: 5000x30}
      - {series: 'entrega_backlog_deliveries{endpoint_namespace="small"}', values: 0+10x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: EntregaBacklogGrowing, exp_alerts: []}
      - eval_time: 20m
        alertname: EntregaBacklogGrowing
        exp_alerts:
          - exp_labels: {severity: warning, endpoint_namespace: growing}
            exp_annotations:
              summary: The backlog of growing has grown for 15 minutes.
              runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#the-backlog-is-growing
  - name: one failed commit is quiet; failures that last, a store that is down and a missing dispatcher alert
    interval: 1m
    input_series:
      - {series: 'entrega_store_commits_total{outcome="failed"}', values: 0 0 1x8 2+5x8 42x40}
      - {series: entrega_store_up, values: 1x29 0x9 stale}
    promql_expr_test:
      - {eval_time: 6m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 17m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EntregaStoreFailing"}', value: 1}]
      - {eval_time: 28m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 35m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EntregaStoreFailing"}', value: 1}]
      - eval_time: 50m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EntregaDispatcherAbsent"}', value: 1}]
