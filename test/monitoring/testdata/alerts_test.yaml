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
  - name: each alert names its endpoint when the Prometheus Operator has put the port's name in that label
    interval: 1m
    input_series:
      - {series: 'entrega_store_up{endpoint="metrics"}', values: 1x30}
      - {series: 'entrega_endpoint_unhealthy{endpoint="metrics",endpoint_namespace="shop",exported_endpoint="crm",state="degraded"}', values: 1x20}
      - {series: 'entrega_endpoint_unhealthy{endpoint="metrics",endpoint_namespace="shop",exported_endpoint="erp",state="disabled"}', values: 1x20}
      - {series: 'entrega_endpoint_unhealthy{endpoint="metrics",endpoint_namespace="shop",exported_endpoint="mail",state="disabled"}', values: 1x20}
      - {series: 'entrega_endpoint_unhealthy{endpoint="metrics",endpoint_namespace="shop",exported_endpoint="chat",state="not_ready"}', values: 1x20}
    promql_expr_test:
      - eval_time: 11m
        expr: count by (alertname, endpoint) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="EntregaEndpointDegraded",endpoint="crm"}', value: 1}
          - {labels: '{alertname="EntregaEndpointDisabled",endpoint="erp"}', value: 1}
          - {labels: '{alertname="EntregaEndpointDisabled",endpoint="mail"}', value: 1}
          - {labels: '{alertname="EntregaEndpointNotReady",endpoint="chat"}', value: 1}
  - name: an outage alerts as slowed and then as degraded, a blip does not alert, and a failing expression does
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x30}
      - {series: 'entrega_endpoint_unhealthy{instance="a",endpoint_namespace="shop",endpoint="crm",state="slowed"}', values: 1x10 stale}
      - {series: 'entrega_endpoint_unhealthy{instance="b",endpoint_namespace="shop",endpoint="crm",state="slowed"}', values: 1x10 stale}
      - {series: 'entrega_endpoint_unhealthy{instance="a",endpoint_namespace="shop",endpoint="crm",state="degraded"}', values: _x11 1x10}
      - {series: 'entrega_endpoint_unhealthy{instance="a",endpoint_namespace="shop",endpoint="blip",state="slowed"}', values: 1x3 stale}
      - {series: 'entrega_endpoint_unhealthy{endpoint="metrics",endpoint_namespace="shop",exported_endpoint="erp",state="expression_error"}', values: 1x7 stale}
    promql_expr_test:
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 6m
        expr: count by (alertname, endpoint) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="EntregaEndpointSlowed",endpoint="crm"}', value: 1}
          - {labels: '{alertname="EntregaEndpointExpressionFailing",endpoint="erp"}', value: 1}
      - eval_time: 13m
        expr: count by (alertname, endpoint) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EntregaEndpointDegraded",endpoint="crm"}', value: 1}]
  - name: refusals that last alert, unlike a burst of them or a key at its own rate limit
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x30}
      - {series: 'entrega_throttled_total{instance="a",resource="commit_queue"}', values: 0+60x30}
      - {series: 'entrega_throttled_total{instance="b",resource="commit_queue"}', values: 0+60x30}
      - {series: 'entrega_throttled_total{instance="a",resource="request_memory"}', values: 0x9 5000x20}
      - {series: 'entrega_throttled_total{instance="a",resource="rate_limit"}', values: 0+60x30}
    promql_expr_test:
      - {eval_time: 12m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 20m
        expr: count by (alertname, resource) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EntregaThrottling",resource="commit_queue"}', value: 1}]
  - name: long waits alert, and short ones or none do not
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x40}
      - {series: 'entrega_share_wait_seconds_sum{resource="request_slots"}', values: 0+500x40}
      - {series: 'entrega_share_wait_seconds_count{resource="request_slots"}', values: 0+100x40}
      - {series: 'entrega_share_wait_seconds_sum{resource="commit_queue"}', values: 0+500x40}
      - {series: 'entrega_share_wait_seconds_count{resource="commit_queue"}', values: 0+100000x40}
      - {series: 'entrega_share_wait_seconds_sum{resource="fan_out"}', values: 0x40}
      - {series: 'entrega_share_wait_seconds_count{resource="fan_out"}', values: 0x40}
    promql_expr_test:
      - {eval_time: 25m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 35m
        expr: count by (alertname, resource) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EntregaLongWaits",resource="request_slots"}', value: 1}]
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
  - name: a store with days left warns, though its pod is replaced
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x120}
      - {series: 'entrega_store_size_bytes{instance="a"}', values: 0+1000x49 stale}
      - {series: 'entrega_store_size_bytes{instance="b"}', values: _x50 50000+1000x70}
      - {series: 'entrega_store_room_bytes', values: 4420000-1000x120}
    alert_rule_test:
      - {eval_time: 100m, alertname: EntregaStoreAlmostFull, exp_alerts: []}
      - eval_time: 100m
        alertname: EntregaStoreFillingUp
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The store will be full in 3.0 days.
              runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#the-store-is-filling-up
  - name: a store with hours left is critical
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x120}
      - {series: 'entrega_store_size_bytes', values: 0+1000x120}
      - {series: 'entrega_store_room_bytes', values: 150000-1000x120}
    alert_rule_test:
      - eval_time: 30m
        alertname: EntregaStoreAlmostFull
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The store will be full in 2.0 hours, and publishing will then get 503.
              runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#the-store-is-filling-up
  - name: one replica that may not list event types alerts after five minutes
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x10}
      - {series: 'entrega_event_types_forbidden{instance="a"}', values: 0x10}
      - {series: 'entrega_event_types_forbidden{instance="b"}', values: 1x10}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 6m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EntregaEventTypesForbidden"}', value: 1}]
  - name: a store with weeks left is quiet
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x120}
      - {series: 'entrega_store_size_bytes', values: 0+1000x120}
      - {series: 'entrega_store_room_bytes', values: 30000000-1000x120}
    promql_expr_test:
      - {eval_time: 100m, expr: ALERTS, exp_samples: []}
  - name: a store that shrinks is quiet, however little room it has
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x120}
      - {series: 'entrega_store_size_bytes', values: 900000-1000x120}
      - {series: 'entrega_store_room_bytes', values: 0+1000x120}
    promql_expr_test:
      - {eval_time: 100m, expr: ALERTS, exp_samples: []}
  - name: a store with no known limit is quiet
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x120}
      - {series: 'entrega_store_size_bytes', values: 0+1000x120}
      - {series: 'entrega_store_room_bytes', values: Inf Inf Inf}
    promql_expr_test:
      - {eval_time: 6m, expr: ALERTS, exp_samples: []}
  - name: mail alerts when it is late or refused, and not while it waits for its turn
    interval: 1m
    input_series:
      - {series: entrega_mail_oldest_seconds, values: 0+60x15 0+60x40}
      - {series: 'entrega_mails_total{outcome="sent"}', values: 0+1x60}
      - {series: 'entrega_mails_total{outcome="refused"}', values: 0x30 1x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: EntregaMailDelayed}
      - {eval_time: 25m, alertname: EntregaMailRefused}
      - eval_time: 50m
        alertname: EntregaMailDelayed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Mail to a tenant has been waiting for more than 20 minutes.
              runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#mail-is-not-being-sent
      - eval_time: 50m
        alertname: EntregaMailRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The mail server has refused a tenant's contact, who was not told of an outage.
              runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#mail-is-not-being-sent
  - name: an erasure warns only after an hour
    interval: 1m
    input_series:
      - {series: entrega_erasure_oldest_seconds, values: 0+60x90}
    alert_rule_test:
      - {eval_time: 59m, alertname: EntregaErasureUnfinished}
      - eval_time: 70m
        alertname: EntregaErasureUnfinished
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An erasure or an offboarding has been going on for more than an hour.
              runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#an-erasure-does-not-finish
  - name: a source alerts when it is not read, stalls, falls behind or rejects, and a steady one does not
    interval: 1m
    input_series:
      - {series: entrega_store_up, values: 1x60}
      - {series: 'entrega_source_ready{source_namespace="shop",source="outbox"}', values: 0x60}
      - {series: 'entrega_source_ready{source_namespace="shop",source="restarted"}', values: 1 0 0 1x57}
      - {series: 'entrega_source_ready{source_namespace="shop",source="stuck"}', values: 1x9 0x50}
      - {series: 'entrega_source_stalled{source_namespace="shop",source="stuck"}', values: 0x9 1x50}
      - {series: 'entrega_source_stalled{source_namespace="shop",source="outbox"}', values: 0x60}
      - {series: 'entrega_source_backlog_messages{source_namespace="shop",source="kafka"}', values: 2000+100x60}
      - {series: 'entrega_source_backlog_messages{source_namespace="shop",source="restarted"}', values: 2000x60}
      - {series: 'entrega_source_messages_total{outcome="rejected"}', values: 0x19 1x40}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 25m
        expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="EntregaSourceNotReady",source="outbox"}', value: 1}
          - {labels: '{alertname="EntregaSourceStalled",source="stuck"}', value: 1}
          - {labels: '{alertname="EntregaSourceBacklogGrowing",source="kafka"}', value: 1}
          - {labels: '{alertname="EntregaSourceRejecting"}', value: 1}
