---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: webhookendpoints.entrega.dev
spec:
  group: entrega.dev
  names:
    kind: WebhookEndpoint
    listKind: WebhookEndpointList
    plural: webhookendpoints
    shortNames:
    - whe
    singular: webhookendpoint
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.host
      name: Host
      type: string
    - jsonPath: .status.active
      name: Active
      type: boolean
    - jsonPath: .status.failureCount
      name: Failures
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.tenant
      name: Tenant
      type: string
    - jsonPath: .status.id
      name: ID
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.slowedSince
      name: Slowed
      priority: 1
      type: date
    - jsonPath: .spec.externalId
      name: External-ID
      priority: 1
      type: string
    - jsonPath: .spec.displayName
      name: Display-Name
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: WebhookEndpoint is a URL that receives a namespace's events as
          signed HTTP requests.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says where events go and how they are delivered.
            properties:
              active:
                default: true
                description: |-
                  Active is false while the endpoint is disabled, and setting it to true reactivates the endpoint. The
                  operator sets it to false on auto-disable, so leave it out of manifests kept in Git.
                type: boolean
              autoDisable:
                description: AutoDisable sets when failures disable the endpoint.
                properties:
                  afterFailures:
                    description: |-
                      AfterFailures is the number of failed attempts in a row that disables the endpoint; at 60% of it the
                      endpoint is Degraded. 0 means never. The default is 50.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  minDuration:
                    description: |-
                      MinDuration disables the endpoint only if the run of failures has also lasted this long, up to 720h.
                      The default is 0s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0s to 720h in the units ms,
                        s, m or h, such as 30m or 48h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s') && duration(self) <= duration('720h')
                  onGone:
                    description: OnGone disables the endpoint at once when it answers
                      410.
                    type: boolean
                  slowDown:
                    description: |-
                      SlowDown gives an endpoint that has succeeded 20 times one attempt at a time, with growing gaps, after 10 failures in a row.
                      An afterFailures over 10 then disables it no sooner than the sum of the retry intervals; onGone still does at once. The default is true.
                    type: boolean
                type: object
              batch:
                description: Batch sends several events in one request.
                properties:
                  maxBytes:
                    description: MaxBytes is the largest body, from 1024 to 4194304.
                      A larger event goes alone. The default is 1048576.
                    format: int32
                    maximum: 4194304
                    minimum: 1024
                    type: integer
                  maxEvents:
                    description: MaxEvents is the most events in a batch, up to 1000.
                      The default is 100.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  maxWait:
                    description: MaxWait is how long an event waits for others, up
                      to 5m. The default is 1s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0s to 5m in the units ms, s
                        or m, such as 1s
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        <= duration('5m')
                type: object
              credentialsSecretName:
                description: |-
                  CredentialsSecretName names a Secret with a broker's "username" and "password", or with "accessKeyID" and
                  "secretAccessKey" for SQS and S3.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a Secret in the same namespace: lower-case
                    letters, digits, ''-'' and ''.'''
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              displayName:
                description: DisplayName is the endpoint's name in the REST API.
                maxLength: 200
                type: string
              events:
                default:
                - '*'
                description: 'Events lists the event names to deliver: an exact name,
                  "prefix.*" or "*".'
                items:
                  maxLength: 200
                  type: string
                  x-kubernetes-validations:
                  - message: must be an exact event name, 'prefix.*' or '*'
                    rule: self.matches('^([*]|[^*[:cntrl:]]+([.][*])?)$')
                  - message: must not begin or end with white space
                    rule: self == self.trim()
                maxItems: 200
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: must name at least one event; leave it out to receive all
                  rule: size(self) > 0
              externalId:
                description: ExternalID is your own id for the endpoint. REST refuses
                  one that another endpoint of the tenant has.
                maxLength: 200
                type: string
                x-kubernetes-validations:
                - message: must not be empty or contain control characters
                  rule: self.matches('^[^[:cntrl:]]+$')
                - message: must not begin or end with white space
                  rule: self == self.trim()
              filter:
                description: |-
                  Filter is a CEL expression over payload, field and tenant. False makes no delivery, and an
                  evaluation error makes a failed one.
                maxLength: 4096
                type: string
              headers:
                additionalProperties:
                  description: HeaderValue is the value of an extra request header.
                  maxLength: 4096
                  type: string
                  x-kubernetes-validations:
                  - message: a header value must not contain line breaks or other
                      control characters
                    rule: '!self.matches(''[[:cntrl:]]'')'
                description: |-
                  Headers are added to every request. Entrega's own headers cannot be replaced. Credentials belong in
                  headersSecretName.
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: a header name must be 1 to 128 letters, digits or characters
                    of -!#$%&*+.^_|~
                  rule: self.all(name, name.matches('^[-!#$%&*+.^_|~0-9A-Za-z]{1,128}$'))
                - message: 'must not set a reserved header: Entrega''s own (webhook-*,
                    X-Joinotify-*), Content-Type, Content-Length, Content-Encoding,
                    Host, Expect or a hop-by-hop header'
                  rule: self.all(name, !name.matches('(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'))
              headersSecretName:
                description: |-
                  HeadersSecretName names a Secret whose entries are added as headers. They win over headers of the same
                  name in the spec.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a Secret in the same namespace: lower-case
                    letters, digits, ''-'' and ''.'''
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              locked:
                description: 'Locked names the settings that a tenant cannot set,
                  change or clear: filter, transform or signatures.'
                items:
                  enum:
                  - filter
                  - transform
                  - signatures
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              maxConcurrency:
                description: MaxConcurrency is the most requests in flight, across
                  all replicas. The default is 32.
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
              metadata:
                additionalProperties:
                  type: string
                description: |-
                  Metadata is up to 20 pairs of your own. REST and operational events show them, to the tenant too. A key
                  has at most 64 characters, and a value 500.
                maxProperties: 20
                type: object
                x-kubernetes-validations:
                - message: a key must be 1 to 64 characters, none of them a control
                    character
                  rule: self.all(key, key.matches('^[^[:cntrl:]]{1,64}$'))
                - message: a value must have at most 500 characters
                  rule: self.all(key, size(self[key]) <= 500)
              oauth2:
                description: OAuth2 sends a bearer token from the client-credentials
                  grant.
                properties:
                  params:
                    additionalProperties:
                      type: string
                    description: Params are extra form values of the token request,
                      such as audience. Each has at most 2048 characters.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: a parameter's name must be 1 to 128 ASCII characters
                        without spaces
                      rule: self.all(name, name.matches('^[!-~]{1,128}$'))
                    - message: must not set grant_type, scope, client_id or client_secret;
                        use scopes, and the Secret named by secretName
                      rule: self.all(name, !(name in ['grant_type', 'scope', 'client_id',
                        'client_secret']))
                    - message: a parameter's value must have at most 2048 characters
                      rule: self.all(name, size(self[name]) <= 2048)
                  scopes:
                    description: Scopes are requested with each token.
                    items:
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: must be one scope without spaces; list each scope
                          separately
                        rule: self.matches('^[!-~]+$')
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                  secretName:
                    description: SecretName names a Secret with the entries "clientID"
                      and "clientSecret".
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the name of a Secret in the same namespace:
                        lower-case letters, digits, ''-'' and ''.'''
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  tokenURL:
                    description: TokenURL is where tokens are fetched, through the
                      egress guard.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http or https URL with a host, such as https://example.com/path
                      rule: isURL(self) && url(self).getScheme() in ['http', 'https']
                        && url(self).getHostname() != ''
                    - message: must not contain spaces or control characters
                      rule: '!self.matches(''[[:space:][:cntrl:]]'')'
                    - message: must not contain user:password@; put clientID and clientSecret
                        in the Secret named by secretName
                      rule: '!self.matches(''^[^/]*//[^/?#]*@'')'
                    - message: must have a port from 1 to 65535
                      rule: '!isURL(self) || url(self).getPort() == '''' || (double(url(self).getPort())
                        >= 1.0 && double(url(self).getPort()) <= 65535.0)'
                required:
                - secretName
                - tokenURL
                type: object
              ordered:
                description: |-
                  Ordered sends one delivery at a time in commit order. The next waits until this one has succeeded or
                  failed for good.
                type: boolean
              paused:
                description: Paused makes deliveries wait, using no attempts, until
                  it is lifted.
                type: boolean
              rateLimit:
                description: RateLimit caps how fast attempts start, across all replicas.
                  Waiting uses no attempt.
                properties:
                  perSecond:
                    description: PerSecond is the most attempts that start in a second.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                required:
                - perSecond
                type: object
              retry:
                description: Retry sets when a failed attempt is repeated.
                properties:
                  honorRetryAfter:
                    description: HonorRetryAfter lets Retry-After on a 429 or 503
                      lengthen a gap, up to the longest interval.
                    type: boolean
                  intervals:
                    description: |-
                      Intervals are the gaps between attempts, each from 10ms to 720h and counted from the end of the attempt
                      before. An empty list means no retries. The default is [60s, 5m, 30m, 2h, 6h].
                    items:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 10ms to 720h in the units
                          ms, s, m or h, such as 90s or 48h
                        rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                          duration(self) >= duration('10ms') && duration(self) <=
                          duration('720h')
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  jitterPercent:
                    description: JitterPercent spreads each gap at random by up to
                      this share of it. The default is 0.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
              signatures:
                description: |-
                  Signatures are sent beside Entrega's own, for receivers that already check another layout. The default
                  is the installation's, and an empty list means none.
                items:
                  description: |-
                    Signature is a signature header in a layout that receivers already check. Its templates may hold {id},
                    {deliveryId}, {field}, {timestamp} and {timestampRFC3339}.
                  properties:
                    algorithm:
                      description: Algorithm is the HMAC. The default is hmac-sha256.
                      enum:
                      - hmac-sha256
                      - hmac-sha1
                      - hmac-sha512
                      type: string
                    content:
                      description: Content is the template of what is signed, with
                        {body} once. The default is "{body}".
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must hold {body} once, and no other braces than those
                          of {id}, {deliveryId}, {field}, {timestamp} and {timestampRFC3339}
                        rule: self.matches('^([^{}]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]body[}]([^{}]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                    encoding:
                      description: Encoding is how the signature is written. The default
                        is hex.
                      enum:
                      - hex
                      - base64
                      type: string
                    header:
                      description: Header is the name of the header that carries the
                        signature.
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: a header name must be 1 to 128 letters, digits or
                          characters of -!#$%&*+.^_|~
                        rule: self.matches('^[-!#$%&*+.^_|~0-9A-Za-z]+$')
                      - message: 'must not be a reserved header: Entrega''s own (webhook-*,
                          X-Joinotify-*), Content-Type, Content-Length, Content-Encoding,
                          Host, Expect or a hop-by-hop header'
                        rule: '!self.matches(''(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'')'
                    headers:
                      additionalProperties:
                        description: HeaderTemplate is the value of a header that
                          goes with a signature.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must hold no control characters, and no other braces
                            than those of {id}, {deliveryId}, {field}, {timestamp}
                            and {timestampRFC3339}
                          rule: self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                      description: Headers are templates of further headers, such
                        as a timestamp. They replace all of the preset's.
                      maxProperties: 8
                      type: object
                      x-kubernetes-validations:
                      - message: a header name must be 1 to 128 letters, digits or
                          characters of -!#$%&*+.^_|~
                        rule: self.all(name, name.matches('^[-!#$%&*+.^_|~0-9A-Za-z]{1,128}$'))
                      - message: 'must not set a reserved header: Entrega''s own (webhook-*,
                          X-Joinotify-*), Content-Type, Content-Length, Content-Encoding,
                          Host, Expect or a hop-by-hop header'
                        rule: self.all(name, !name.matches('(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'))
                    item:
                      description: Item is the template of one secret's signature,
                        with {signature} once. The default is "{signature}".
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must hold {signature} once, no control characters,
                          and no other braces than those of {id}, {deliveryId}, {field},
                          {timestamp} and {timestampRFC3339}
                        rule: self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]signature[}]([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                    key:
                      description: |-
                        Key says how the secret becomes the key: raw, the default, is the whole secret string, and base64 drops
                        whsec_ and decodes the rest.
                      enum:
                      - raw
                      - base64
                      type: string
                    preset:
                      description: Preset is a well-known layout. A field beside it
                        overrides that part of it.
                      enum:
                      - stripe
                      - github
                      - shopify
                      - slack
                      - svix
                      - convoy
                      - outpost
                      type: string
                    separator:
                      description: Separator joins an item for each live secret during
                        a rotation. Unset or empty, one secret signs at a time.
                      maxLength: 8
                      type: string
                      x-kubernetes-validations:
                      - message: must not contain line breaks or other control characters
                        rule: '!self.matches(''[[:cntrl:]]'')'
                    value:
                      description: Value is the template of the header's value, with
                        {items} once. The default is "{items}".
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must hold {items} once, no control characters, and
                          no other braces than those of {id}, {deliveryId}, {field},
                          {timestamp} and {timestampRFC3339}; {signature} belongs
                          in item
                        rule: self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]items[}]([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                  type: object
                  x-kubernetes-validations:
                  - message: needs a preset or a header
                    rule: has(self.preset) || has(self.header)
                maxItems: 4
                type: array
                x-kubernetes-list-type: atomic
              signingKeyType:
                description: SigningKeyType is HMAC, the default, or Ed25519, with
                  which receivers hold only status.publicKey. It is immutable.
                enum:
                - HMAC
                - Ed25519
                type: string
              signingSecretName:
                description: |-
                  SigningSecretName names a Secret with the entry "secret" and, during a rotation, "previous". Like
                  every Secret that an endpoint names, it must be labelled entrega.dev/use=endpoint. By default the
                  operator generates one.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a Secret in the same namespace: lower-case
                    letters, digits, ''-'' and ''.'''
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              tenant:
                description: |-
                  Tenant limits the endpoint to events published for this tenant. Without it, the endpoint gets only
                  events that have no tenant. It is immutable.
                maxLength: 200
                type: string
                x-kubernetes-validations:
                - message: must not be empty or contain control characters; leave
                    it out for no tenant
                  rule: self.matches('^[^[:cntrl:]]+$')
                - message: must not begin or end with white space
                  rule: self == self.trim()
              timeout:
                description: Timeout is the deadline of a whole attempt, from 10ms
                  to 5m. The default is 20s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 10ms to 5m in the units ms, s,
                    m or h, such as 20s
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('10ms') && duration(self) <= duration('5m')
              tls:
                description: TLS sets a private certificate authority, a client certificate,
                  or both.
                properties:
                  secretName:
                    description: SecretName names a Secret with "ca.crt" to trust,
                      "tls.crt" and "tls.key" for mutual TLS, or all three.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the name of a Secret in the same namespace:
                        lower-case letters, digits, ''-'' and ''.'''
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  systemRoots:
                    description: |-
                      SystemRoots trusts the system's certificate authorities as well as "ca.crt". The token URL of oauth2
                      always trusts both.
                    type: boolean
                required:
                - secretName
                type: object
              transform:
                description: Transform reshapes each request. An error fails the delivery
                  without a request.
                properties:
                  body:
                    description: Body is an expression that gives the request's body.
                      The default is the payload.
                    maxLength: 4096
                    type: string
                  contentType:
                    description: |-
                      ContentType is application/json by default. With a JSON type, body may give any value. With
                      application/x-www-form-urlencoded it gives a map or a string, and with any other type a string.
                    maxLength: 200
                    type: string
                  headers:
                    additionalProperties:
                      type: string
                    description: |-
                      Headers has an expression for the value of each extra header. The tenant can read them, so credentials
                      belong in headersSecretName.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: an expression must have at most 1024 characters
                      rule: self.all(name, size(self[name]) <= 1024)
                  preset:
                    description: Preset is joinotify, standard, cloudevents or slack.
                    enum:
                    - joinotify
                    - standard
                    - cloudevents
                    - slack
                    type: string
                type: object
                x-kubernetes-validations:
                - message: a preset sets the body and the content type; give preset,
                    or body and contentType
                  rule: '!has(self.preset) || !(has(self.body) || has(self.contentType))'
              url:
                description: |-
                  URL receives each event as a signed POST. Only https and public addresses are called unless the
                  dispatcher allows more. With its --allow-scheme, the URL may be that of Kafka, NATS, RabbitMQ, SQS or S3.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be an http or https URL with a host, such as https://example.com/path,
                    or a kafka, nats, amqp, sqs or s3 URL
                  rule: isURL(self) && url(self).getScheme() in ['http', 'https',
                    'kafka', 'kafka+tls', 'nats', 'nats+tls', 'amqp', 'amqps', 'sqs',
                    'sqs+http', 's3', 's3+http'] && url(self).getHostname() != ''
                - message: must not contain spaces or control characters
                  rule: '!self.matches(''[[:space:][:cntrl:]]'')'
                - message: must not contain user:password@; put an Authorization header
                    in a Secret and name it in headersSecretName
                  rule: '!self.matches(''^[^/]*//[^/?#]*@'')'
                - message: must have a port from 1 to 65535
                  rule: '!isURL(self) || url(self).getPort() == '''' || (double(url(self).getPort())
                    >= 1.0 && double(url(self).getPort()) <= 65535.0)'
            required:
            - url
            type: object
            x-kubernetes-validations:
            - fieldPath: .tenant
              message: tenant is immutable and cannot be added or removed; create
                another endpoint
              rule: has(self.tenant) == has(oldSelf.tenant) && (!has(self.tenant)
                || self.tenant == oldSelf.tenant)
            - fieldPath: .signingKeyType
              message: is immutable; create another endpoint
              rule: (has(self.signingKeyType) && self.signingKeyType == 'Ed25519')
                == (has(oldSelf.signingKeyType) && oldSelf.signingKeyType == 'Ed25519')
            - fieldPath: .signatures
              message: are HMACs, which an endpoint with signingKeyType Ed25519 does
                not send; remove one of the two
              rule: '!has(self.signingKeyType) || self.signingKeyType != ''Ed25519''
                || !has(self.signatures) || size(self.signatures) == 0'
            - fieldPath: .transform.headers
              message: cannot be set together with batch, since a request then has
                many events
              rule: '!has(self.batch) || !has(self.transform) || !has(self.transform.headers)
                || size(self.transform.headers) == 0'
            - fieldPath: .batch
              message: cannot be set together with the preset slack, since Slack takes
                one message in a request
              optionalOldSelf: true
              rule: '!(has(self.batch) && has(self.transform) && has(self.transform.preset)
                && self.transform.preset == ''slack'') || (oldSelf.hasValue() && has(oldSelf.value().batch)
                && has(oldSelf.value().transform) && has(oldSelf.value().transform.preset)
                && oldSelf.value().transform.preset == ''slack'')'
          status:
            default:
              active: true
              failureCount: 0
            description: Status is the endpoint's identity and health.
            properties:
              activatedAt:
                description: |-
                  ActivatedAt is when the endpoint was created or last reactivated. Only attempts begun since then count
                  as failures.
                format: date-time
                pattern: ^[-0-9]{10}T[0-9:]{8}\.[0-9]{6}(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              active:
                default: true
                description: Active is false while the endpoint is disabled. Setting
                  it to true reactivates the endpoint.
                type: boolean
              conditions:
                description: Conditions are Ready and Degraded.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              disabledAt:
                description: DisabledAt is when the endpoint was disabled. It is set
                  only while the endpoint is inactive.
                format: date-time
                pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              disabledReason:
                description: DisabledReason says why the endpoint is inactive.
                enum:
                - TooManyFailures
                - Manual
                - Gone
                type: string
              expressionFailure:
                description: |-
                  ExpressionFailure is set while deliveries fail in the filter or the transform: until one succeeds, or the
                  expression is changed. Such deliveries do not count as failed attempts.
                properties:
                  error:
                    description: Error is the delivery's error. It holds nothing from
                      the payload.
                    type: string
                  expression:
                    description: Expression is the one that failed.
                    enum:
                    - filter
                    - transform
                    type: string
                  since:
                    description: Since is when the delivery failed.
                    format: date-time
                    pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                required:
                - expression
                - since
                type: object
              failingSince:
                description: FailingSince is when the first of those attempts ended.
                  It is kept while the endpoint is disabled.
                format: date-time
                pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              failureCount:
                default: 0
                description: FailureCount is the number of failed attempts since the
                  last success or reactivation.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              host:
                description: Host is the URL's host and port, without the path, which
                  may be secret.
                type: string
              id:
                description: ID identifies the endpoint in the REST API and the history.
                  It is derived from namespace, tenant and name.
                type: string
              lastFailure:
                description: LastFailure is the most recent failed attempt.
                properties:
                  at:
                    description: At is when the attempt ended.
                    format: date-time
                    pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  error:
                    description: Error describes a DNS, TLS, timeout or connection
                      failure.
                    type: string
                  responseStatus:
                    description: ResponseStatus is the HTTP status. It is absent when
                      no response came.
                    format: int32
                    maximum: 999
                    minimum: 0
                    type: integer
                required:
                - at
                type: object
              lastRotation:
                description: LastRotation is the last value of the annotation entrega.dev/rotate-secret
                  that the operator carried out.
                type: string
              nextAttemptAt:
                description: NextAttemptAt is the earliest time of a slowed endpoint's
                  next attempt. It is in the past if no delivery is due.
                format: date-time
                pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the conditions describe.
                format: int64
                type: integer
              publicKey:
                description: PublicKey verifies the requests of an Ed25519 endpoint.
                  It is whpk_ and the key's 32 bytes in base64.
                type: string
              signingSecretName:
                description: SigningSecretName names the Secret whose entry "secret"
                  signs requests.
                type: string
              slowedSince:
                description: SlowedSince is since when the endpoint gets one attempt
                  at a time, with growing gaps, while its other deliveries wait.
                format: date-time
                pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              warnings:
                description: Warnings are sentences about what is legal but probably
                  a mistake. They do not stop deliveries.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.tenant
    - jsonPath: .spec.externalId
    - jsonPath: .spec.displayName
    - jsonPath: .status.id
    served: true
    storage: true
    subresources:
      status: {}
