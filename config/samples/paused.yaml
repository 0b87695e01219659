# Deliveries wait, using no attempts, until paused is lifted.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: maintenance
spec:
  url: https://maintenance.example.com/hooks
  events: ["order.*"]
  paused: true
