# A bearer token from the client-credentials grant.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: erp
spec:
  url: https://erp.example.com/hooks
  events: ["invoice.*"]
  oauth2:
    tokenURL: https://login.example.com/oauth/token
    secretName: erp-client
    scopes: [webhooks.write]
    params: {audience: "https://erp.example.com"}
---
apiVersion: v1
kind: Secret
metadata:
  name: erp-client
  labels:
    entrega.dev/use: endpoint
stringData:
  clientID: entrega
  clientSecret: replace-me
