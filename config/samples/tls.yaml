# A private CA and mutual TLS. The endpoint is not Ready until its Secret exists:
#
#   kubectl create secret generic bank-tls --from-file=ca.crt --from-file=tls.crt --from-file=tls.key
#   kubectl label secret bank-tls entrega.dev/use=endpoint
apiVersion: entrega.dev/v1
kind: WebhookEndpoint
metadata:
  name: bank
spec:
  url: https://bank.example.com/hooks
  events: ["payment.*"]
  tls:
    secretName: bank-tls
    systemRoots: true # also trust public authorities
