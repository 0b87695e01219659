# An SQS queue.
apiVersion: entrega.dev/v1
kind: EventSource
metadata:
  name: from-sqs
spec:
  url: sqs://sqs.eu-west-1.amazonaws.com/123456789012/events?region=eu-west-1
  credentialsSecretName: from-sqs
---
apiVersion: v1
kind: Secret
metadata:
  name: from-sqs
  labels:
    entrega.dev/use: endpoint
stringData:
  accessKeyID: replace-me
  secretAccessKey: replace-me
