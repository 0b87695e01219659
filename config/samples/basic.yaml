# The operator generates the signing Secret, and names it in status.signingSecretName.
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: crm
spec:
  url: https://crm.example.com/hooks
  displayName: CRM
  events: [messages, "order.*"]
