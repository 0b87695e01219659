# Signatures that the receiver already checks, sent beside Entrega's own.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: moved-in
spec:
  url: https://customer.example.com/hooks
  signatures:
  - preset: stripe
    header: Acme-Signature
  - header: X-Acme-Hmac
    algorithm: hmac-sha512
    key: raw
    content: "{timestamp}.{body}"
    encoding: base64
    item: "v1={signature}"
    separator: ","
    value: "t={timestamp},{items}"
    headers:
      X-Acme-Time: "{timestamp}"
