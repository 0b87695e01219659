# A JetStream subject. The dispatcher needs --allow-scheme=nats+tls.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: to-nats
spec:
  url: nats+tls://nats.example.com:4222/webhooks.shop
  credentialsSecretName: to-nats
---
apiVersion: v1
kind: Secret
metadata:
  name: to-nats
  labels:
    entrega.dev/use: endpoint
stringData:
  username: entrega
  password: replace-me
