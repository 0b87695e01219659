# An SQS queue. The dispatcher needs --allow-scheme=sqs.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: to-sqs
spec:
  url: sqs://sqs.eu-west-1.amazonaws.com/123456789012/webhooks.fifo?region=eu-west-1
  credentialsSecretName: to-sqs
---
apiVersion: v1
kind: Secret
metadata:
  name: to-sqs
  labels:
    entrega.dev/use: endpoint
stringData:
  accessKeyID: replace-me
  secretAccessKey: replace-me
