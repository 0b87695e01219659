# A RabbitMQ exchange. The dispatcher needs --allow-scheme=amqps.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: to-rabbitmq
spec:
  url: amqps://rabbit.example.com:5671/shop?exchange=webhooks
  credentialsSecretName: to-rabbitmq
---
apiVersion: v1
kind: Secret
metadata:
  name: to-rabbitmq
  labels:
    entrega.dev/use: endpoint
stringData:
  username: entrega
  password: replace-me
