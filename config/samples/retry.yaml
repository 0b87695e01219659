# Four attempts, with gaps that are spread out and that Retry-After can lengthen.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: busy
spec:
  url: https://busy.example.com/hooks
  events: ["stock.*"]
  timeout: 5s
  retry:
    intervals: [10s, 1m, 1h]
    jitterPercent: 20
    honorRetryAfter: true
