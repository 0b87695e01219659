# Up to 500 events in one request.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: analytics
spec:
  url: https://analytics.example.com/ingest
  batch: {maxEvents: 500, maxBytes: 2097152, maxWait: 10s}
