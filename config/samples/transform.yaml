# A preset, and a body and a header of your own.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: wordpress
spec:
  url: https://shop.example.com/wp-json/joinotify/v1/webhook
  transform:
    preset: joinotify
---
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: legacy-form
spec:
  url: https://legacy.example.com/notify
  events: [order.paid]
  transform:
    body: '{"order": payload.id, "kind": field}'
    contentType: application/x-www-form-urlencoded
    headers: {X-Order: payload.id}
