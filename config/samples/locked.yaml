# The tenant cannot change or clear the filter.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: locked
spec:
  url: https://crm.example.com/hooks
  tenant: acme
  filter: payload.region == "eu"
  locked: [filter]
