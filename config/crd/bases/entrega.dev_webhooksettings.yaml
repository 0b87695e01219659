---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: webhooksettings.entrega.dev
spec:
  group: entrega.dev
  names:
    kind: WebhookSettings
    listKind: WebhookSettingsList
    plural: webhooksettings
    shortNames:
    - whs
    singular: webhooksettings
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.applied.headerPrefix
      name: Prefix
      type: string
    - jsonPath: .status.applied.retention
      name: Retention
      type: string
    - jsonPath: .status.applied.verifyURLs
      name: Verify-URLs
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.applied.portal.name
      name: Portal
      priority: 1
      type: string
    - jsonPath: .status.applied.mail.from
      name: Mail-From
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: WebhookSettings are one namespace's settings, which override
          the installation's. Its name must be "default".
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
            default: {}
            description: Spec has what differs from the installation's settings.
            properties:
              endpointDefaults:
                description: EndpointDefaults are for the fields that an endpoint
                  leaves out. They override --endpoint-defaults, field by field.
                properties:
                  autoDisable:
                    description: AutoDisable sets when failures disable an endpoint.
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
                        - message: must be a duration from 0s to 720h in the units
                            ms, s, m or h, such as 30m or 48h
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('0s') && duration(self)
                            <= duration('720h')
                      onGone:
                        description: OnGone disables the endpoint at once when it
                          answers 410.
                        type: boolean
                      slowDown:
                        description: |-
                          SlowDown gives an endpoint that has succeeded 20 times one attempt at a time, with growing gaps, after 10 failures in a row.
                          An afterFailures over 10 then disables it no sooner than the sum of the retry intervals; onGone still does at once. The default is true.
                        type: boolean
                    type: object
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
                      Headers are added to every request, unless the endpoint sets one of the same name. Every receiver gets them, so
                      they are no place for a credential.
                    maxProperties: 32
                    type: object
                  maxConcurrency:
                    description: MaxConcurrency is the most requests in flight to
                      one endpoint.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                  rateLimit:
                    description: RateLimit caps how fast one endpoint's attempts start.
                      A tenant cannot set a higher one.
                    properties:
                      perSecond:
                        description: PerSecond is the most attempts that start in
                          a second.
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
                        description: HonorRetryAfter lets Retry-After on a 429 or
                          503 lengthen a gap, up to the longest interval.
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
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('10ms') && duration(self)
                              <= duration('720h')
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      jitterPercent:
                        description: JitterPercent spreads each gap at random by up
                          to this share of it. The default is 0.
                        format: int32
                        maximum: 100
                        minimum: 0
                        type: integer
                    type: object
                  signatures:
                    description: Signatures replace the installation's. An empty list
                      means none.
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
                          description: Content is the template of what is signed,
                            with {body} once. The default is "{body}".
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: must hold {body} once, and no other braces than
                              those of {id}, {deliveryId}, {field}, {timestamp} and
                              {timestampRFC3339}
                            rule: self.matches('^([^{}]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]body[}]([^{}]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                        encoding:
                          description: Encoding is how the signature is written. The
                            default is hex.
                          enum:
                          - hex
                          - base64
                          type: string
                        header:
                          description: Header is the name of the header that carries
                            the signature.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: a header name must be 1 to 128 letters, digits
                              or characters of -!#$%&*+.^_|~
                            rule: self.matches('^[-!#$%&*+.^_|~0-9A-Za-z]+$')
                          - message: 'must not be a reserved header: Entrega''s own
                              (webhook-*, X-Joinotify-*), Content-Type, Content-Length,
                              Content-Encoding, Host, Expect or a hop-by-hop header'
                            rule: '!self.matches(''(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'')'
                        headers:
                          additionalProperties:
                            description: HeaderTemplate is the value of a header that
                              goes with a signature.
                            maxLength: 256
                            type: string
                            x-kubernetes-validations:
                            - message: must hold no control characters, and no other
                                braces than those of {id}, {deliveryId}, {field},
                                {timestamp} and {timestampRFC3339}
                              rule: self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                          description: Headers are templates of further headers, such
                            as a timestamp. They replace all of the preset's.
                          maxProperties: 8
                          type: object
                          x-kubernetes-validations:
                          - message: a header name must be 1 to 128 letters, digits
                              or characters of -!#$%&*+.^_|~
                            rule: self.all(name, name.matches('^[-!#$%&*+.^_|~0-9A-Za-z]{1,128}$'))
                          - message: 'must not set a reserved header: Entrega''s own
                              (webhook-*, X-Joinotify-*), Content-Type, Content-Length,
                              Content-Encoding, Host, Expect or a hop-by-hop header'
                            rule: self.all(name, !name.matches('(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'))
                        item:
                          description: Item is the template of one secret's signature,
                            with {signature} once. The default is "{signature}".
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: must hold {signature} once, no control characters,
                              and no other braces than those of {id}, {deliveryId},
                              {field}, {timestamp} and {timestampRFC3339}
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
                          description: Preset is a well-known layout. A field beside
                            it overrides that part of it.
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
                          description: Separator joins an item for each live secret
                            during a rotation. Unset or empty, one secret signs at
                            a time.
                          maxLength: 8
                          type: string
                          x-kubernetes-validations:
                          - message: must not contain line breaks or other control
                              characters
                            rule: '!self.matches(''[[:cntrl:]]'')'
                        value:
                          description: Value is the template of the header's value,
                            with {items} once. The default is "{items}".
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: must hold {items} once, no control characters,
                              and no other braces than those of {id}, {deliveryId},
                              {field}, {timestamp} and {timestampRFC3339}; {signature}
                              belongs in item
                            rule: self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]items[}]([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                      type: object
                      x-kubernetes-validations:
                      - message: needs a preset or a header
                        rule: has(self.preset) || has(self.header)
                    maxItems: 4
                    type: array
                    x-kubernetes-list-type: atomic
                  timeout:
                    description: Timeout is the deadline of a whole attempt, from
                      10ms to 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 10ms to 5m in the units ms,
                        s, m or h, such as 20s
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('10ms') && duration(self) <= duration('5m')
                  transform:
                    description: 'Transform is for the endpoints that have none. One
                      with "transform: {}" gets the payload as it was published.'
                    properties:
                      body:
                        description: Body is an expression that gives the request's
                          body. The default is the payload.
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
                        description: Preset is joinotify, standard, cloudevents or
                          slack.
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
                type: object
              headerPrefix:
                description: |-
                  HeaderPrefix begins the names of Entrega's own headers, in place of --header-prefix. With "none", a request has only
                  Standard Webhooks' headers and the endpoint's signatures.
                maxLength: 64
                type: string
              mail:
                description: Mail is whom the mail to tenants comes from. It needs
                  the dispatcher's --smtp-url.
                properties:
                  from:
                    description: From is an address, with or without a name, in place
                      of --mail-from.
                    maxLength: 512
                    type: string
                  link:
                    description: Link is where a customer manages its endpoints, in
                      place of --mail-link.
                    maxLength: 2048
                    type: string
                type: object
              portal:
                description: Portal is how the portal shows whose it is. It replaces
                  --portal-theme whole.
                properties:
                  color:
                    description: Color is written like "#0f766e". YAML needs the quotes.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be written like "#0f766e"
                      rule: self.matches('^#([0-9A-Fa-f]{3}){1,2}$')
                  logo:
                    description: Logo is a data:image/ URL of at most 128 KiB.
                    maxLength: 131072
                    type: string
                    x-kubernetes-validations:
                    - message: must be a data:image/ URL, because the portal loads
                        nothing from elsewhere
                      rule: self.startsWith('data:image/')
                  name:
                    description: Name is the product's.
                    maxLength: 100
                    type: string
                type: object
              retention:
                description: Retention is how long the namespace's history is kept.
                  It may not be longer than the installation's --retention.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s in the units s, m or
                    h, such as 168h for seven days
                  rule: self.matches('^([0-9]+([.][0-9]+)?(s|m|h))+$') && duration(self)
                    >= duration('1s')
                - message: m is minutes, not months; write hours, such as 720h, or
                    add 0s if minutes are meant
                  rule: '!self.matches(''^[0-9]+m$'')'
              verifyURLs:
                description: VerifyURLs makes the deliveries to a tenant's URL that
                  is set through REST wait until it has answered a challenge.
                type: boolean
            type: object
          status:
            description: Status says whether the spec is usable, and keeps the last
              one that was.
            properties:
              applied:
                description: Applied is the last spec that had no fault. It holds
                  while the spec has one.
                properties:
                  endpointDefaults:
                    description: EndpointDefaults are for the fields that an endpoint
                      leaves out. They override --endpoint-defaults, field by field.
                    properties:
                      autoDisable:
                        description: AutoDisable sets when failures disable an endpoint.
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
                            - message: must be a duration from 0s to 720h in the units
                                ms, s, m or h, such as 30m or 48h
                              rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                                && duration(self) >= duration('0s') && duration(self)
                                <= duration('720h')
                          onGone:
                            description: OnGone disables the endpoint at once when
                              it answers 410.
                            type: boolean
                          slowDown:
                            description: |-
                              SlowDown gives an endpoint that has succeeded 20 times one attempt at a time, with growing gaps, after 10 failures in a row.
                              An afterFailures over 10 then disables it no sooner than the sum of the retry intervals; onGone still does at once. The default is true.
                            type: boolean
                        type: object
                      headers:
                        additionalProperties:
                          description: HeaderValue is the value of an extra request
                            header.
                          maxLength: 4096
                          type: string
                          x-kubernetes-validations:
                          - message: a header value must not contain line breaks or
                              other control characters
                            rule: '!self.matches(''[[:cntrl:]]'')'
                        description: |-
                          Headers are added to every request, unless the endpoint sets one of the same name. Every receiver gets them, so
                          they are no place for a credential.
                        maxProperties: 32
                        type: object
                      maxConcurrency:
                        description: MaxConcurrency is the most requests in flight
                          to one endpoint.
                        format: int32
                        maximum: 10000
                        minimum: 1
                        type: integer
                      rateLimit:
                        description: RateLimit caps how fast one endpoint's attempts
                          start. A tenant cannot set a higher one.
                        properties:
                          perSecond:
                            description: PerSecond is the most attempts that start
                              in a second.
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
                            description: HonorRetryAfter lets Retry-After on a 429
                              or 503 lengthen a gap, up to the longest interval.
                            type: boolean
                          intervals:
                            description: |-
                              Intervals are the gaps between attempts, each from 10ms to 720h and counted from the end of the attempt
                              before. An empty list means no retries. The default is [60s, 5m, 30m, 2h, 6h].
                            items:
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration from 10ms to 720h in the
                                  units ms, s, m or h, such as 90s or 48h
                                rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                                  && duration(self) >= duration('10ms') && duration(self)
                                  <= duration('720h')
                            maxItems: 100
                            type: array
                            x-kubernetes-list-type: atomic
                          jitterPercent:
                            description: JitterPercent spreads each gap at random
                              by up to this share of it. The default is 0.
                            format: int32
                            maximum: 100
                            minimum: 0
                            type: integer
                        type: object
                      signatures:
                        description: Signatures replace the installation's. An empty
                          list means none.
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
                              description: Content is the template of what is signed,
                                with {body} once. The default is "{body}".
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: must hold {body} once, and no other braces
                                  than those of {id}, {deliveryId}, {field}, {timestamp}
                                  and {timestampRFC3339}
                                rule: self.matches('^([^{}]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]body[}]([^{}]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                            encoding:
                              description: Encoding is how the signature is written.
                                The default is hex.
                              enum:
                              - hex
                              - base64
                              type: string
                            header:
                              description: Header is the name of the header that carries
                                the signature.
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: a header name must be 1 to 128 letters, digits
                                  or characters of -!#$%&*+.^_|~
                                rule: self.matches('^[-!#$%&*+.^_|~0-9A-Za-z]+$')
                              - message: 'must not be a reserved header: Entrega''s
                                  own (webhook-*, X-Joinotify-*), Content-Type, Content-Length,
                                  Content-Encoding, Host, Expect or a hop-by-hop header'
                                rule: '!self.matches(''(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'')'
                            headers:
                              additionalProperties:
                                description: HeaderTemplate is the value of a header
                                  that goes with a signature.
                                maxLength: 256
                                type: string
                                x-kubernetes-validations:
                                - message: must hold no control characters, and no
                                    other braces than those of {id}, {deliveryId},
                                    {field}, {timestamp} and {timestampRFC3339}
                                  rule: self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                              description: Headers are templates of further headers,
                                such as a timestamp. They replace all of the preset's.
                              maxProperties: 8
                              type: object
                              x-kubernetes-validations:
                              - message: a header name must be 1 to 128 letters, digits
                                  or characters of -!#$%&*+.^_|~
                                rule: self.all(name, name.matches('^[-!#$%&*+.^_|~0-9A-Za-z]{1,128}$'))
                              - message: 'must not set a reserved header: Entrega''s
                                  own (webhook-*, X-Joinotify-*), Content-Type, Content-Length,
                                  Content-Encoding, Host, Expect or a hop-by-hop header'
                                rule: self.all(name, !name.matches('(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'))
                            item:
                              description: Item is the template of one secret's signature,
                                with {signature} once. The default is "{signature}".
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: must hold {signature} once, no control characters,
                                  and no other braces than those of {id}, {deliveryId},
                                  {field}, {timestamp} and {timestampRFC3339}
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
                              description: Preset is a well-known layout. A field
                                beside it overrides that part of it.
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
                              description: Separator joins an item for each live secret
                                during a rotation. Unset or empty, one secret signs
                                at a time.
                              maxLength: 8
                              type: string
                              x-kubernetes-validations:
                              - message: must not contain line breaks or other control
                                  characters
                                rule: '!self.matches(''[[:cntrl:]]'')'
                            value:
                              description: Value is the template of the header's value,
                                with {items} once. The default is "{items}".
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: must hold {items} once, no control characters,
                                  and no other braces than those of {id}, {deliveryId},
                                  {field}, {timestamp} and {timestampRFC3339}; {signature}
                                  belongs in item
                                rule: self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]items[}]([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')
                          type: object
                          x-kubernetes-validations:
                          - message: needs a preset or a header
                            rule: has(self.preset) || has(self.header)
                        maxItems: 4
                        type: array
                        x-kubernetes-list-type: atomic
                      timeout:
                        description: Timeout is the deadline of a whole attempt, from
                          10ms to 5m.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 10ms to 5m in the units
                            ms, s, m or h, such as 20s
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('10ms') && duration(self)
                            <= duration('5m')
                      transform:
                        description: 'Transform is for the endpoints that have none.
                          One with "transform: {}" gets the payload as it was published.'
                        properties:
                          body:
                            description: Body is an expression that gives the request's
                              body. The default is the payload.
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
                            description: Preset is joinotify, standard, cloudevents
                              or slack.
                            enum:
                            - joinotify
                            - standard
                            - cloudevents
                            - slack
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: a preset sets the body and the content type; give
                            preset, or body and contentType
                          rule: '!has(self.preset) || !(has(self.body) || has(self.contentType))'
                    type: object
                  headerPrefix:
                    description: |-
                      HeaderPrefix begins the names of Entrega's own headers, in place of --header-prefix. With "none", a request has only
                      Standard Webhooks' headers and the endpoint's signatures.
                    maxLength: 64
                    type: string
                  mail:
                    description: Mail is whom the mail to tenants comes from. It needs
                      the dispatcher's --smtp-url.
                    properties:
                      from:
                        description: From is an address, with or without a name, in
                          place of --mail-from.
                        maxLength: 512
                        type: string
                      link:
                        description: Link is where a customer manages its endpoints,
                          in place of --mail-link.
                        maxLength: 2048
                        type: string
                    type: object
                  portal:
                    description: Portal is how the portal shows whose it is. It replaces
                      --portal-theme whole.
                    properties:
                      color:
                        description: Color is written like "#0f766e". YAML needs the
                          quotes.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be written like "#0f766e"
                          rule: self.matches('^#([0-9A-Fa-f]{3}){1,2}$')
                      logo:
                        description: Logo is a data:image/ URL of at most 128 KiB.
                        maxLength: 131072
                        type: string
                        x-kubernetes-validations:
                        - message: must be a data:image/ URL, because the portal loads
                            nothing from elsewhere
                          rule: self.startsWith('data:image/')
                      name:
                        description: Name is the product's.
                        maxLength: 100
                        type: string
                    type: object
                  retention:
                    description: Retention is how long the namespace's history is
                      kept. It may not be longer than the installation's --retention.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s in the units s, m
                        or h, such as 168h for seven days
                      rule: self.matches('^([0-9]+([.][0-9]+)?(s|m|h))+$') && duration(self)
                        >= duration('1s')
                    - message: m is minutes, not months; write hours, such as 720h,
                        or add 0s if minutes are meant
                      rule: '!self.matches(''^[0-9]+m$'')'
                  verifyURLs:
                    description: VerifyURLs makes the deliveries to a tenant's URL
                      that is set through REST wait until it has answered a challenge.
                    type: boolean
                type: object
              appliedGeneration:
                description: AppliedGeneration is the generation of that spec.
                format: int64
                type: integer
              conditions:
                description: Conditions has Ready.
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
              maxRetention:
                description: MaxRetention is the installation's --retention, as a
                  dispatcher has reported it.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s
                  rule: duration(self) >= duration('1s')
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the conditions describe.
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: the name must be default, since a namespace has one WebhookSettings
          rule: self.metadata.name == 'default'
    served: true
    storage: true
    subresources:
      status: {}
