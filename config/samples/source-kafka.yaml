# A Kafka topic whose records have a shape of their own.
apiVersion: entrega.dev/v1
kind: EventSource
metadata:
  name: from-kafka
spec:
  url: kafka+tls://kafka.example.com:9093/orders
  credentialsSecretName: from-kafka
  mapping:
    field: '"order." + message.status'
    payload: message.order
    tenant: headers[?"customer"]
    idempotencyKey: message.id
---
apiVersion: v1
kind: Secret
metadata:
  name: from-kafka
  labels:
    entrega.dev/use: endpoint
stringData:
  username: entrega
  password: replace-me
