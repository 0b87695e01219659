# Gets only the events published for the tenant acme.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: acme
spec:
  url: https://acme.example.com/hooks
  tenant: acme
  # Your own id for it, and notes. Both come back in operational events.
  externalId: "7"
  metadata: {plan: gold}
