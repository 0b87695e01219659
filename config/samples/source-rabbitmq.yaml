# A RabbitMQ queue, which is not read until paused is lifted.
apiVersion: entrega.dev/v1
kind: EventSource
metadata:
  name: from-rabbitmq
spec:
  url: amqps://rabbit.example.com:5671/shop?queue=events
  credentialsSecretName: from-rabbitmq
  paused: true
---
apiVersion: v1
kind: Secret
metadata:
  name: from-rabbitmq
  labels:
    entrega.dev/use: endpoint
stringData:
  username: entrega
  password: replace-me
