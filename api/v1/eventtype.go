package v1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Validation says what happens to a payload that does not fit its type's schema.
//
// +kubebuilder:validation:Enum=None;Warn;Enforce
type Validation string

// The modes of validation.
const (
	ValidationNone    Validation = "None"
	ValidationWarn    Validation = "Warn"
	ValidationEnforce Validation = "Enforce"
)

// EventType describes one kind of event that a namespace publishes. An event needs no type to be published.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Field",type=string,JSONPath=`.status.field`
// +kubebuilder:printcolumn:name="Validation",type=string,JSONPath=`.spec.validation`
// +kubebuilder:printcolumn:name="Internal",type=boolean,JSONPath=`.spec.internal`
// +kubebuilder:printcolumn:name="Deprecated",type=boolean,JSONPath=`.spec.deprecated`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Description",type=string,JSONPath=`.spec.description`,priority=1
// +kubebuilder:validation:XValidation:rule="has(self.spec.field) || (size(self.metadata.name) <= 200 && !self.metadata.name.startsWith('entrega.'))",message="without spec.field the object's name is the event's, so it must have at most 200 characters and not begin with 'entrega.'"
type EventType struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec describes the events and says what is done to them when they are published.
	// +kubebuilder:default={}
	// +optional
	Spec EventTypeSpec `json:"spec,omitzero"`

	// Status says whether the spec is usable.
	// +optional
	Status EventTypeStatus `json:"status,omitzero"`
}

// EventTypeSpec describes the events of one field.
type EventTypeSpec struct {
	// Field is the events' name, which endpoints subscribe to. The default is the object's name.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^*[:cntrl:]]+$')",message="must be one exact event name, without '*' or control characters; leave it out to use the object's name"
	// +kubebuilder:validation:XValidation:rule="self == self.trim()",message="must not begin or end with white space"
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('entrega.')",message="names that begin with 'entrega.' are reserved for operational events"
	// +optional
	Field string `json:"field,omitempty"`

	// Description tells subscribers when the event happens.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	Description string `json:"description,omitempty"`

	// Schema is the payload's JSON Schema, of at most 256 KiB. It is read as draft 2020-12, unless its $schema
	// names draft 7 or it is valid only as that. A $ref may point only inside it.
	// +kubebuilder:validation:Type=object
	// +optional
	Schema *apiextensionsv1.JSON `json:"schema,omitempty"`

	// SchemaJSON is the schema as JSON text, in place of schema. No tool drops a null from text.
	// +kubebuilder:validation:MaxLength=262144
	// +optional
	SchemaJSON string `json:"schemaJSON,omitempty"`

	// Example is a payload of at most 256 KiB, which should fit the schema. A test request sends it.
	// +optional
	Example *apiextensionsv1.JSON `json:"example,omitempty"`

	// ExampleJSON is the example as JSON text, in place of example. It keeps its nulls, its digits and the order of its keys.
	// +kubebuilder:validation:MaxLength=262144
	// +optional
	ExampleJSON string `json:"exampleJSON,omitempty"`

	// Validation says what a payload that does not fit the schema gets: nothing with None, warnings in its
	// receipt with Warn, and a refusal with Enforce.
	// +kubebuilder:default=None
	// +optional
	Validation Validation `json:"validation,omitempty"`

	// Tags are CEL expressions over payload, field and tenant. Each gives a string or a list of strings, which
	// are added to the event's tags. One that fails adds nothing, and blocks no event.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=4096
	// +listType=atomic
	// +optional
	Tags []string `json:"tags,omitempty"`

	// Deprecated marks the type in the catalogue. Its events are published and delivered as before.
	// +kubebuilder:default=false
	// +optional
	Deprecated bool `json:"deprecated,omitempty"`

	// Internal keeps the type, and the events published while it is set, from every tenant: they are never
	// sent, listed or shown to one. It holds even while the type is not Ready, and after it is deleted, until
	// a type for the same field has internal: false.
	// +kubebuilder:default=false
	// +optional
	Internal bool `json:"internal,omitempty"`
}

// EventTypeStatus says whether an EventType is usable.
type EventTypeStatus struct {
	// Field is spec.field, or else the object's name.
	// +optional
	Field string `json:"field,omitempty"`

	// Warnings are sentences about what is legal but probably a mistake.
	// +listType=atomic
	// +optional
	Warnings []string `json:"warnings,omitempty"`

	// ObservedGeneration is the generation of the spec that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions has Ready. A type whose schema does not compile validates no payload.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// EventTypeList is a list of EventTypes.
//
// +kubebuilder:object:root=true
type EventTypeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []EventType `json:"items"`
}
