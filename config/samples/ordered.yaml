# One delivery at a time, in commit order. Short gaps limit how long a failure holds up the rest.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: ledger
spec:
  url: https://ledger.example.com/hooks
  events: ["payment.*"]
  ordered: true
  retry:
    intervals: [5s, 30s, 5m]
