# At most 10 attempts start in a second, and 4 are in flight.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: legacy
spec:
  url: https://legacy.example.com/hooks
  events: ["customer.*"]
  maxConcurrency: 4
  rateLimit:
    perSecond: 10
