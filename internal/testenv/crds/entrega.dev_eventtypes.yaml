---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: eventtypes.entrega.dev
spec:
  group: entrega.dev
  names:
    kind: EventType
    listKind: EventTypeList
    plural: eventtypes
    singular: eventtype
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.field
      name: Field
      type: string
    - jsonPath: .spec.validation
      name: Validation
      type: string
    - jsonPath: .spec.internal
      name: Internal
      type: boolean
    - jsonPath: .spec.deprecated
      name: Deprecated
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .spec.description
      name: Description
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: EventType describes one kind of event that a namespace publishes.
          An event needs no type to be published.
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
            description: Spec describes the events and says what is done to them when
              they are published.
            properties:
              deprecated:
                default: false
                description: Deprecated marks the type in the catalogue. Its events
                  are published and delivered as before.
                type: boolean
              description:
                description: Description tells subscribers when the event happens.
                maxLength: 16384
                type: string
              example:
                description: Example is a payload of at most 256 KiB, which should
                  fit the schema. A test request sends it.
                x-kubernetes-preserve-unknown-fields: true
              exampleJSON:
                description: ExampleJSON is the example as JSON text, in place of
                  example. It keeps its nulls, its digits and the order of its keys.
                maxLength: 262144
                type: string
              field:
                description: Field is the events' name, which endpoints subscribe
                  to. The default is the object's name.
                maxLength: 200
                type: string
                x-kubernetes-validations:
                - message: must be one exact event name, without '*' or control characters;
                    leave it out to use the object's name
                  rule: self.matches('^[^*[:cntrl:]]+$')
                - message: must not begin or end with white space
                  rule: self == self.trim()
                - message: names that begin with 'entrega.' are reserved for operational
                    events
                  rule: '!self.startsWith(''entrega.'')'
              internal:
                default: false
                description: |-
                  Internal keeps the type, and the events published while it is set, from every tenant: they are never
                  sent, listed or shown to one. It holds even while the type is not Ready, and after it is deleted, until
                  a type for the same field has internal: false.
                type: boolean
              schema:
                description: |-
                  Schema is the payload's JSON Schema, of at most 256 KiB. It is read as draft 2020-12, unless its $schema
                  names draft 7 or it is valid only as that. A $ref may point only inside it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              schemaJSON:
                description: SchemaJSON is the schema as JSON text, in place of schema.
                  No tool drops a null from text.
                maxLength: 262144
                type: string
              tags:
                description: |-
                  Tags are CEL expressions over payload, field and tenant. Each gives a string or a list of strings, which
                  are added to the event's tags. One that fails adds nothing, and blocks no event.
                items:
                  maxLength: 4096
                  minLength: 1
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              validation:
                default: None
                description: |-
                  Validation says what a payload that does not fit the schema gets: nothing with None, warnings in its
                  receipt with Warn, and a refusal with Enforce.
                enum:
                - None
                - Warn
                - Enforce
                type: string
            type: object
          status:
            description: Status says whether the spec is usable.
            properties:
              conditions:
                description: Conditions has Ready. A type whose schema does not compile
                  validates no payload.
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
              field:
                description: Field is spec.field, or else the object's name.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the conditions describe.
                format: int64
                type: integer
              warnings:
                description: Warnings are sentences about what is legal but probably
                  a mistake.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: without spec.field the object's name is the event's, so it must
            have at most 200 characters and not begin with 'entrega.'
          rule: has(self.spec.field) || (size(self.metadata.name) <= 200 && !self.metadata.name.startsWith('entrega.'))
    served: true
    storage: true
    subresources:
      status: {}
