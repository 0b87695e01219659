# The table of "kubectl entrega outbox-schema". A private address needs --allow-source-cidr.
apiVersion: entrega.dev/v1
kind: EventSource
metadata:
  name: from-outbox
spec:
  url: postgres://db.shop:5432/shop?table=entrega_outbox
  credentialsSecretName: from-outbox
  tls: {secretName: db-ca}
---
apiVersion: v1
kind: Secret
metadata:
  name: from-outbox
  labels:
    entrega.dev/use: endpoint
stringData:
  username: entrega
  password: replace-me
