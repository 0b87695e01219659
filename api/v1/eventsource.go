package v1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReasonStalled is the reason of an EventSource's Ready condition while its server answers but its backlog does not move.
const ReasonStalled = "Stalled"

// EventSource reads an outbox table or a broker, and publishes what it finds into its own namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.status.host`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Backlog",type=integer,JSONPath=`.status.backlog`
// +kubebuilder:printcolumn:name="Rejected",type=integer,JSONPath=`.status.rejected`
// +kubebuilder:printcolumn:name="Last-Event",type=date,JSONPath=`.status.lastEventAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EventSource struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to read.
	// +required
	Spec EventSourceSpec `json:"spec"`

	// Status is written by the dispatcher that reads the source.
	// +kubebuilder:default={backlogUnknown: true}
	// +optional
	Status EventSourceStatus `json:"status,omitzero"`
}

// EventSourceSpec says where messages come from, and how they become events.
type EventSourceSpec struct {
	// URL is postgres://HOST:PORT/DATABASE?table=T, kafka://HOST:PORT/TOPIC, nats://HOST:PORT/SUBJECT,
	// amqp://HOST:PORT/VHOST?queue=Q or sqs://HOST/ACCOUNT/QUEUE?region=R. The schemes kafka+tls, nats+tls and amqps
	// use TLS, and sqs+http does not. A private address needs the dispatcher's --allow-source-cidr.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="isURL(self) && url(self).getScheme() in ['postgres', 'postgresql', 'kafka', 'kafka+tls', 'nats', 'nats+tls', 'amqp', 'amqps', 'sqs', 'sqs+http'] && url(self).getHostname() != ''",message="must be a postgres, kafka, kafka+tls, nats, nats+tls, amqp, amqps, sqs or sqs+http URL with a host"
	// +kubebuilder:validation:XValidation:rule="!self.matches('[[:space:][:cntrl:]]')",message="must not contain spaces or control characters"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^/]*//[^/?#]*@')",message="must not contain user:password@; put them in the Secret named by credentialsSecretName"
	// +required
	URL string `json:"url"`

	// CredentialsSecretName names a Secret with "username" and "password", or for SQS "accessKeyID" and
	// "secretAccessKey". Like the Secret of tls, it must be labelled entrega.dev/use=endpoint.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Secret in the same namespace: lower-case letters, digits, '-' and '.'"
	// +optional
	CredentialsSecretName string `json:"credentialsSecretName,omitempty"`

	// TLS sets a private certificate authority, a client certificate, or both.
	// +optional
	TLS *TLS `json:"tls,omitempty"`

	// Mapping reads messages that are neither a POST /events body nor a CloudEvent.
	// +optional
	Mapping *Mapping `json:"mapping,omitempty"`

	// Paused leaves the messages where they are until it is lifted.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// Mapping has a CEL expression over message and headers for each part of an event.
type Mapping struct {
	// Field gives the event's name. With it, a message may be any JSON.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Field string `json:"field,omitempty"`

	// Payload gives the payload. If field is set, the default is the whole message.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Payload string `json:"payload,omitempty"`

	// Tenant gives the tenant, or null for none. An empty string rejects the message.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Tenant string `json:"tenant,omitempty"`

	// IdempotencyKey gives the key, or null for the message's identity at the broker.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	IdempotencyKey string `json:"idempotencyKey,omitempty"`
}

// EventSourceStatus says whether a source is being read. While it is, the figures may be half a minute old.
type EventSourceStatus struct {
	// Host is the URL's host and port.
	// +optional
	Host string `json:"host,omitempty"`

	// Backlog is about how many messages wait to be read. It is absent while backlogUnknown is true.
	// +optional
	Backlog int64 `json:"backlog"`

	// BacklogUnknown is true while the source is not being read, or its user has no right to count messages.
	// +optional
	BacklogUnknown bool `json:"backlogUnknown,omitempty"`

	// Rejected counts the messages that were kept as entrega.source.rejected events.
	// +kubebuilder:default=0
	// +optional
	Rejected int64 `json:"rejected"`

	// LastEventAt is when a message last became an event.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	LastEventAt *metav1.Time `json:"lastEventAt,omitempty"`

	// ObservedGeneration is the generation of the spec that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions has Ready, whose reason and message name what keeps the source from being read.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MarshalJSON leaves an unknown backlog out, so that kubectl does not show it as 0.
func (s EventSourceStatus) MarshalJSON() ([]byte, error) {
	type fields EventSourceStatus
	encoded := struct {
		fields
		Backlog *int64 `json:"backlog,omitempty"`
	}{fields: fields(s)}
	if !s.BacklogUnknown {
		encoded.Backlog = &s.Backlog
	}
	return json.Marshal(encoded)
}

// EventSourceList is a list of EventSources.
//
// +kubebuilder:object:root=true
type EventSourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []EventSource `json:"items"`
}
