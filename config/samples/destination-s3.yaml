# An S3 bucket, with a batch in each object. The dispatcher needs --allow-scheme=s3.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: to-s3
spec:
  url: s3://s3.eu-west-1.amazonaws.com/shop-archive/webhooks?region=eu-west-1
  credentialsSecretName: to-s3
  batch: {maxEvents: 1000, maxWait: 1m}
---
apiVersion: v1
kind: Secret
metadata:
  name: to-s3
  labels:
    entrega.dev/use: endpoint
stringData:
  accessKeyID: replace-me
  secretAccessKey: replace-me
