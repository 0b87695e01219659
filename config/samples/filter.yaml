# has() keeps an event without an amount from becoming a failed delivery.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: large-orders
spec:
  url: https://large-orders.example.com/hooks
  events: ["order.*"]
  filter: has(payload.amount) && payload.amount > 100
