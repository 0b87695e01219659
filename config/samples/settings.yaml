# One namespace's own settings. Whatever is left out is the installation's.
apiVersion: entrega.dev/v1
kind: WebhookSettings
metadata:
  name: default
spec:
  headerPrefix: X-Acme
  retention: 168h
  endpointDefaults:
    timeout: 10s
    signatures: [{preset: stripe, header: Acme-Signature}]
    headers: {User-Agent: Acme-Webhooks/1.0}
  portal: {name: Acme Cloud, color: "#0f766e"}
  mail: {from: Acme <webhooks@acme.example>, link: "https://app.acme.example/webhooks"}
