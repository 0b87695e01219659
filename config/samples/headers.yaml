# Each entry of the Secret becomes a header.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: gateway
spec:
  url: https://gateway.example.com/hooks
  events: ["invoice.*"]
  headers:
    X-Team: billing
  headersSecretName: gateway-headers
---
apiVersion: v1
kind: Secret
metadata:
  name: gateway-headers
  labels:
    entrega.dev/use: endpoint
stringData:
  Authorization: Bearer replace-me
