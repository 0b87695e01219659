---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: eventsources.entrega.dev
spec:
  group: entrega.dev
  names:
    kind: EventSource
    listKind: EventSourceList
    plural: eventsources
    singular: eventsource
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.host
      name: Host
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.backlog
      name: Backlog
      type: integer
    - jsonPath: .status.rejected
      name: Rejected
      type: integer
    - jsonPath: .status.lastEventAt
      name: Last-Event
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: EventSource reads an outbox table or a broker, and publishes
          what it finds into its own namespace.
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
            description: Spec says what to read.
            properties:
              credentialsSecretName:
                description: |-
                  CredentialsSecretName names a Secret with "username" and "password", or for SQS "accessKeyID" and
                  "secretAccessKey". Like the Secret of tls, it must be labelled entrega.dev/use=endpoint.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a Secret in the same namespace: lower-case
                    letters, digits, ''-'' and ''.'''
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              mapping:
                description: Mapping reads messages that are neither a POST /events
                  body nor a CloudEvent.
                properties:
                  field:
                    description: Field gives the event's name. With it, a message
                      may be any JSON.
                    maxLength: 4096
                    type: string
                  idempotencyKey:
                    description: IdempotencyKey gives the key, or null for the message's
                      identity at the broker.
                    maxLength: 4096
                    type: string
                  payload:
                    description: Payload gives the payload. If field is set, the default
                      is the whole message.
                    maxLength: 4096
                    type: string
                  tenant:
                    description: Tenant gives the tenant, or null for none. An empty
                      string rejects the message.
                    maxLength: 4096
                    type: string
                type: object
              paused:
                description: Paused leaves the messages where they are until it is
                  lifted.
                type: boolean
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
              url:
                description: |-
                  URL is postgres://HOST:PORT/DATABASE?table=T, kafka://HOST:PORT/TOPIC, nats://HOST:PORT/SUBJECT,
                  amqp://HOST:PORT/VHOST?queue=Q or sqs://HOST/ACCOUNT/QUEUE?region=R. The schemes kafka+tls, nats+tls and amqps
                  use TLS, and sqs+http does not. A private address needs the dispatcher's --allow-source-cidr.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be a postgres, kafka, kafka+tls, nats, nats+tls, amqp,
                    amqps, sqs or sqs+http URL with a host
                  rule: isURL(self) && url(self).getScheme() in ['postgres', 'postgresql',
                    'kafka', 'kafka+tls', 'nats', 'nats+tls', 'amqp', 'amqps', 'sqs',
                    'sqs+http'] && url(self).getHostname() != ''
                - message: must not contain spaces or control characters
                  rule: '!self.matches(''[[:space:][:cntrl:]]'')'
                - message: must not contain user:password@; put them in the Secret
                    named by credentialsSecretName
                  rule: '!self.matches(''^[^/]*//[^/?#]*@'')'
            required:
            - url
            type: object
          status:
            default:
              backlogUnknown: true
            description: Status is written by the dispatcher that reads the source.
            properties:
              backlog:
                description: Backlog is about how many messages wait to be read. It
                  is absent while backlogUnknown is true.
                format: int64
                type: integer
              backlogUnknown:
                description: BacklogUnknown is true while the source is not being
                  read, or its user has no right to count messages.
                type: boolean
              conditions:
                description: Conditions has Ready, whose reason and message name what
                  keeps the source from being read.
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
              host:
                description: Host is the URL's host and port.
                type: string
              lastEventAt:
                description: LastEventAt is when a message last became an event.
                format: date-time
                pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the conditions describe.
                format: int64
                type: integer
              rejected:
                default: 0
                description: Rejected counts the messages that were kept as entrega.source.rejected
                  events.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
