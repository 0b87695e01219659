# Your own signing Secret during a rotation: both entries sign until you remove "previous".
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: archive
spec:
  url: https://archive.example.com/hooks
  events: ["document.*"]
  signingSecretName: archive-signing
---
apiVersion: v1
kind: Secret
metadata:
  name: archive-signing
  labels:
    entrega.dev/use: endpoint
stringData:
  secret: replace-with-the-new-secret
  previous: replace-with-the-old-secret
