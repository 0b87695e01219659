# Disabled by 100 failures in a row that have lasted an hour, or by one 410. It is never slowed down first.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: partner
spec:
  url: https://partner.example.com/hooks
  events: ["shipment.*"]
  autoDisable:
    afterFailures: 100
    minDuration: 1h
    onGone: true
    slowDown: false
