# The receiver verifies with status.publicKey, and holds nothing that could forge a request.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: auditor
spec:
  url: https://auditor.example.com/hooks
  signingKeyType: Ed25519
