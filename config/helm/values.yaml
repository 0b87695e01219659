image:
  # No image is published yet: build and push one, and name it here.
  repository: entrega
  tag: "v0.0.0-dev"
  pullSecrets: []

database:
  # sqlite (one replica) or postgres (any number).
  type: sqlite
  sqlite:
    size: 10Gi
    # Empty for the cluster's default.
    storageClassName: ""
  postgres:
    # A Secret in the release's namespace, and its entry that holds the postgres:// URL.
    secretName: entrega-database
    secretKey: url

replicas: 1

# Serve only these namespaces, and get permissions only in them. Empty means all.
namespaces: []
# Adds an installation beside another, which keeps the CRDs, the ClusterRoles, the admission policy and the history API.
# It needs namespaces, and history.enabled=false.
additional: false

retention: 720h

# Empty or 0 keeps the flag's default: X-Joinotify, 1 MiB, 2048 and info.
headerPrefix: ""
maxPayloadBytes: 0
maxRequests: 0
logLevel: ""

egress:
  allowHTTP: false
  allowCIDRs: []
  # Extend both exceptions to endpoints that have a tenant.
  allowForTenants: false
  # The brokers' schemes that endpoints may have, such as kafka+tls, nats+tls, amqps, sqs and s3.
  allowSchemes: []
  # Private ranges that EventSources, and nothing else, may reach.
  allowSourceCIDRs: []
  # An HTTP proxy's URL.
  proxy: ""

# timeout, retry, autoDisable, maxConcurrency, rateLimit and signatures, written as in a WebhookEndpoint's spec.
endpointDefaults: {}

api:
  # A kubernetes.io/tls Secret in the release's namespace. With it, REST is served over TLS only.
  tlsSecretName: ""
  # Grants the cluster-wide right to review ServiceAccount tokens. The dispatcher has it anyway,
  # unless namespaces is set and the history is off.
  tokenReviews: false

portal:
  # Where customers reach REST. Portal links begin with it. By default it is the Ingress's host.
  publicURL: ""
  # Origins that may frame the portal, and call REST from a browser with a tenant's token.
  allowOrigins: []
  # Your product's page that sends a signed-in customer to the portal. A tab without a session offers it.
  signInURL: ""
  # name, color (such as "#4f46e5") and logo (a data:image/ URL).
  theme: {}

# Lets the team sign in to the console. The provider must allow the redirect URI <portal.publicURL>/portal/.
oidc:
  # The provider's issuer URL, and the console's client there. Without them signing in is off.
  issuer: ""
  clientID: ""
  # A Secret in the release's namespace, and its entry that holds the client's secret. A public client needs none.
  secretName: ""
  secretKey: clientSecret
  # A ConfigMap in the release's namespace whose ca.crt signs the provider's certificate. By default public authorities do.
  caConfigMapName: ""
  # Asked for beside openid. Empty means email and profile.
  scopes: []
  # These mean what kube-apiserver's --oidc flags do. Give the same values, and the same RoleBindings apply.
  usernameClaim: ""
  usernamePrefix: ""
  groupsClaim: ""
  groupsPrefix: ""
  requiredClaims: {}

encryption:
  # A Secret in the release's namespace whose entries are keys, each 32 bytes in base64. The name that sorts last encrypts.
  # Without it payloads are stored unencrypted. Once set, it cannot be taken away.
  secretName: ""

mail:
  # A Secret in the release's namespace, and its entry that holds the smtp:// or smtps:// URL. Without it mail is off.
  secretName: ""
  secretKey: url
  # The sender's address, with or without a name.
  from: ""
  # Your product's page for webhooks, to which each mail links.
  link: ""

history:
  # Delivery records in kubectl, and the kubectl plugin. Delivery and REST work without them.
  enabled: true
  # GKE lets the control plane reach this port by default. On Fargate the kubelet has it, so choose another.
  port: 10250

services:
  rest: {labels: {}, annotations: {}}
  metrics: {labels: {}, annotations: {}}
  history: {labels: {}, annotations: {}}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may reach REST and the metrics. Empty means everyone.
  restFrom: []
  metricsFrom: []

serviceMonitor:
  enabled: false
  labels: {}

dispatcher:
  extraArgs: []
  # For example OTEL_EXPORTER_OTLP_ENDPOINT.
  env: []
  podLabels: {}
  podAnnotations: {}
  serviceAccount: {labels: {}, annotations: {}}
  # For a database's CA, say.
  extraVolumes: []
  extraVolumeMounts: []
  # Containers that start before the dispatcher and stop after it, such as a cloud's SQL proxy.
  sidecars: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

operator:
  extraArgs: []
  podLabels: {}
  podAnnotations: {}
  serviceAccount: {labels: {}, annotations: {}}
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 512Mi}

# Each replaces the default whole. The defaults meet Pod Security "restricted", as user and group 65532.
podSecurityContext: {}
securityContext: {}

nodeSelector: {}
tolerations: []
