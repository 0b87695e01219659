# Operational events go only to endpoints that name them and have no tenant.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: alerts
spec:
  url: https://alerts.example.com/hooks
  events:
    - entrega.endpoint.degraded
    - entrega.endpoint.healthy
    - entrega.endpoint.disabled
    - entrega.endpoint.reactivated
    - entrega.delivery.exhausted
    - entrega.source.rejected
