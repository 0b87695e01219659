# Gets only the events published for the tenant acme.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: acme
spec:
  url: https://acme.example.com/hooks
  tenant: acme
