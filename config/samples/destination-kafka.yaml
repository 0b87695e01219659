# A Kafka topic. The dispatcher needs --allow-scheme=kafka+tls.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: to-kafka
spec:
  url: kafka+tls://kafka.example.com:9093/webhooks
  credentialsSecretName: to-kafka
---
apiVersion: v1
kind: Secret
metadata:
  name: to-kafka
  labels:
    entrega.dev/use: endpoint
stringData:
  username: entrega
  password: replace-me
