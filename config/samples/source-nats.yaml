# Subjects of a JetStream stream.
apiVersion: entrega.dev/v1
kind: EventSource
metadata:
  name: from-nats
spec:
  url: nats+tls://nats.example.com:4222/events.>
  credentialsSecretName: from-nats
---
apiVersion: v1
kind: Secret
metadata:
  name: from-nats
  labels:
    entrega.dev/use: endpoint
stringData:
  username: entrega
  password: replace-me
