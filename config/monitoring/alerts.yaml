# Every replica reports the same endpoints and backlog, so the rules take the maximum over replicas.
# The Prometheus Operator puts the port's name in the label "endpoint", and Prometheus then moves
# Entrega's own to "exported_endpoint". label_replace moves it back, and otherwise changes nothing.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: entrega
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
spec:
  groups:
    - name: entrega
      rules:
        # A deploy of the receiver slows an endpoint too, and needs nobody. A long outage goes on to be degraded.
        - alert: EntregaEndpointSlowed
          expr: >-
            max by (endpoint_namespace, endpoint) (label_replace(
            entrega_endpoint_unhealthy{state="slowed"}, "endpoint", "$1", "exported_endpoint", "(.+)")) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.endpoint_namespace }}/{{ $labels.endpoint }} has been failing for 5 minutes, and its deliveries wait."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#an-endpoint-is-slowed
        - alert: EntregaEndpointDegraded
          expr: >-
            max by (endpoint_namespace, endpoint) (label_replace(
            entrega_endpoint_unhealthy{state="degraded"}, "endpoint", "$1", "exported_endpoint", "(.+)")) == 1
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.endpoint_namespace }}/{{ $labels.endpoint }} keeps failing, and will be disabled."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#an-endpoint-is-degraded
        - alert: EntregaEndpointDisabled
          expr: >-
            max by (endpoint_namespace, endpoint) (label_replace(
            entrega_endpoint_unhealthy{state="disabled"}, "endpoint", "$1", "exported_endpoint", "(.+)")) == 1
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.endpoint_namespace }}/{{ $labels.endpoint }} was disabled, and gets no events."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#an-endpoint-was-disabled
        - alert: EntregaEndpointNotReady
          expr: >-
            max by (endpoint_namespace, endpoint) (label_replace(
            entrega_endpoint_unhealthy{state="not_ready"}, "endpoint", "$1", "exported_endpoint", "(.+)")) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.endpoint_namespace }}/{{ $labels.endpoint }} is not ready, and its deliveries wait."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#an-endpoint-is-not-ready
        - alert: EntregaEndpointExpressionFailing
          expr: >-
            max by (endpoint_namespace, endpoint) (label_replace(
            entrega_endpoint_unhealthy{state="expression_error"}, "endpoint", "$1", "exported_endpoint", "(.+)")) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The filter or transform of {{ $labels.endpoint_namespace }}/{{ $labels.endpoint }} has failed, and no delivery has succeeded since."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#a-filter-or-transform-fails
        - alert: EntregaEventTypesForbidden
          expr: max(entrega_event_types_forbidden) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The dispatcher may not list EventTypes, so new and changed ones have no effect, and new fields get 503.
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#event-types-cannot-be-listed
        - alert: EntregaSourceNotReady
          expr: >-
            max by (source_namespace, source) (entrega_source_ready) == 0
            unless max by (source_namespace, source) (entrega_source_stalled) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "The source {{ $labels.source_namespace }}/{{ $labels.source }} is not being read, and its messages wait."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#a-source-is-not-ready
        - alert: EntregaSourceStalled
          expr: max by (source_namespace, source) (entrega_source_stalled) == 1
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: "Messages wait in the source {{ $labels.source_namespace }}/{{ $labels.source }}, and none has been read for 5 minutes."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#a-source-is-stalled
        - alert: EntregaSourceBacklogGrowing
          expr: >-
            max by (source_namespace, source) (entrega_source_backlog_messages) > 1000
            and max by (source_namespace, source) (deriv(entrega_source_backlog_messages[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The source {{ $labels.source_namespace }}/{{ $labels.source }} has been falling behind for 15 minutes."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#a-source-falls-behind
        - alert: EntregaSourceRejecting
          expr: sum(increase(entrega_source_messages_total{outcome="rejected"}[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: A source has read messages that could not become events.
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#a-source-rejects-messages
        - alert: EntregaBacklogGrowing
          expr: >-
            max by (endpoint_namespace) (entrega_backlog_deliveries) > 1000
            and max by (endpoint_namespace) (deriv(entrega_backlog_deliveries[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The backlog of {{ or $labels.endpoint_namespace \"the smaller namespaces\" }} has grown for 15 minutes."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#the-backlog-is-growing
        # A key that reaches its own rateLimit is no fault of the installation.
        - alert: EntregaThrottling
          expr: sum by (resource) (rate(entrega_throttled_total{resource!="rate_limit"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Requests have been refused for 15 minutes, for want of {{ $labels.resource }}."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#a-user-exceeds-its-share
        - alert: EntregaLongWaits
          expr: >-
            sum by (resource) (rate(entrega_share_wait_seconds_sum[5m]))
            / sum by (resource) (rate(entrega_share_wait_seconds_count[5m])) > 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Waits for {{ $labels.resource }} have averaged more than a second for 30 minutes."
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#a-user-exceeds-its-share
        - alert: EntregaStoreFailing
          expr: >-
            min(entrega_store_up) == 0
            or sum(rate(entrega_store_commits_total{outcome="failed"}[2m])) > 0
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: The store is down or refuses writes, so publishing gets 503.
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#the-store-is-failing
        # The growth is that of the maximum, which is one series however often the pods are replaced.
        - alert: EntregaStoreFillingUp
          expr: min(entrega_store_room_bytes) / (deriv(max(entrega_store_size_bytes)[6h:5m]) > 0) / 86400 < 7
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: 'The store will be full in {{ printf "%.1f" $value }} days.'
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#the-store-is-filling-up
        - alert: EntregaStoreAlmostFull
          expr: min(entrega_store_room_bytes) / (deriv(max(entrega_store_size_bytes)[1h:1m]) > 0) / 3600 < 12
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: 'The store will be full in {{ printf "%.1f" $value }} hours, and publishing will then get 503.'
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#the-store-is-filling-up
        - alert: EntregaErasureUnfinished
          expr: max(entrega_erasure_oldest_seconds) > 3600
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: An erasure or an offboarding has been going on for more than an hour.
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#an-erasure-does-not-finish
        # News may wait 15 minutes for its turn.
        - alert: EntregaMailDelayed
          expr: max(entrega_mail_oldest_seconds) > 1200
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Mail to a tenant has been waiting for more than 20 minutes.
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#mail-is-not-being-sent
        - alert: EntregaMailRefused
          expr: sum(increase(entrega_mails_total{outcome="refused"}[1h])) > 0
          labels: {severity: warning}
          annotations:
            summary: The mail server has refused a tenant's contact, who was not told of an outage.
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#mail-is-not-being-sent
        - alert: EntregaDispatcherAbsent
          expr: absent(entrega_store_up)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No dispatcher is being scraped.
            runbook_url: https://github.com/entrega-dev/entrega/blob/main/docs/runbooks.md#no-dispatcher-is-running
