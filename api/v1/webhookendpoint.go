package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Condition types of a WebhookEndpoint.
const (
	// ConditionReady is true when the endpoint is active and its Secrets and filter are usable.
	ConditionReady = "Ready"
	// ConditionDegraded is true from 60% of the auto-disable threshold.
	ConditionDegraded = "Degraded"
)

// DisabledReason says why an endpoint is inactive.
//
// +kubebuilder:validation:Enum=TooManyFailures;Manual;Gone
type DisabledReason string

// The reasons for which an endpoint is disabled.
const (
	DisabledTooManyFailures DisabledReason = "TooManyFailures"
	DisabledManual          DisabledReason = "Manual"
	DisabledGone            DisabledReason = "Gone"
)

// WebhookEndpoint is a URL that receives a namespace's events as signed HTTP requests.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=whe
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.status.host`
// +kubebuilder:printcolumn:name="Active",type=boolean,JSONPath=`.status.active`
// +kubebuilder:printcolumn:name="Failures",type=integer,JSONPath=`.status.failureCount`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Tenant",type=string,JSONPath=`.spec.tenant`
// +kubebuilder:printcolumn:name="ID",type=string,JSONPath=`.status.id`,priority=1
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Slowed",type=date,JSONPath=`.status.slowedSince`,priority=1
// +kubebuilder:printcolumn:name="External-ID",type=string,JSONPath=`.spec.externalId`,priority=1
// +kubebuilder:printcolumn:name="Display-Name",type=string,JSONPath=`.spec.displayName`
// +kubebuilder:selectablefield:JSONPath=`.spec.tenant`
// +kubebuilder:selectablefield:JSONPath=`.spec.externalId`
// +kubebuilder:selectablefield:JSONPath=`.spec.displayName`
// +kubebuilder:selectablefield:JSONPath=`.status.id`
type WebhookEndpoint struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where events go and how they are delivered.
	// +required
	Spec WebhookEndpointSpec `json:"spec"`

	// Status is the endpoint's identity and health.
	// +kubebuilder:default={active: true, failureCount: 0}
	// +optional
	Status WebhookEndpointStatus `json:"status,omitzero"`
}

// WebhookEndpointStatus is an endpoint's identity and health.
type WebhookEndpointStatus struct {
	// ID identifies the endpoint in the REST API and the history. It is derived from namespace, tenant and name.
	// +optional
	ID string `json:"id,omitempty"`

	// Host is the URL's host and port, without the path, which may be secret.
	// +optional
	Host string `json:"host,omitempty"`

	// Active is false while the endpoint is disabled. Setting it to true reactivates the endpoint.
	// +kubebuilder:default=true
	// +optional
	Active bool `json:"active"`

	// FailureCount is the number of failed attempts since the last success or reactivation.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	FailureCount int32 `json:"failureCount"`

	// FailingSince is when the first of those attempts ended. It is kept while the endpoint is disabled.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	FailingSince *metav1.Time `json:"failingSince,omitempty"`

	// SlowedSince is since when the endpoint gets one attempt at a time, with growing gaps, while its other deliveries wait.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	SlowedSince *metav1.Time `json:"slowedSince,omitempty"`

	// NextAttemptAt is the earliest time of a slowed endpoint's next attempt. It is in the past if no delivery is due.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	NextAttemptAt *metav1.Time `json:"nextAttemptAt,omitempty"`

	// ExpressionFailure is set while deliveries fail in the filter or the transform: until one succeeds, or the
	// expression is changed. Such deliveries do not count as failed attempts.
	// +optional
	ExpressionFailure *ExpressionFailure `json:"expressionFailure,omitempty"`

	// DisabledAt is when the endpoint was disabled. It is set only while the endpoint is inactive.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	DisabledAt *metav1.Time `json:"disabledAt,omitempty"`

	// DisabledReason says why the endpoint is inactive.
	// +optional
	DisabledReason DisabledReason `json:"disabledReason,omitempty"`

	// ActivatedAt is when the endpoint was created or last reactivated. Only attempts begun since then count
	// as failures.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}\.[0-9]{6}(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	ActivatedAt *metav1.MicroTime `json:"activatedAt,omitempty"`

	// LastFailure is the most recent failed attempt.
	// +optional
	LastFailure *Failure `json:"lastFailure,omitempty"`

	// SigningSecretName names the Secret whose entry "secret" signs requests.
	// +optional
	SigningSecretName string `json:"signingSecretName,omitempty"`

	// PublicKey verifies the requests of an Ed25519 endpoint. It is whpk_ and the key's 32 bytes in base64.
	// +optional
	PublicKey string `json:"publicKey,omitempty"`

	// LastRotation is the last value of the annotation entrega.dev/rotate-secret that the operator carried out.
	// +optional
	LastRotation string `json:"lastRotation,omitempty"`

	// Warnings are sentences about what is legal but probably a mistake. They do not stop deliveries.
	// +listType=atomic
	// +optional
	Warnings []string `json:"warnings,omitempty"`

	// ObservedGeneration is the generation of the spec that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and Degraded.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Failure describes a failed attempt.
type Failure struct {
	// At is when the attempt ended.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +required
	At metav1.Time `json:"at"`

	// ResponseStatus is the HTTP status. It is absent when no response came.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=999
	// +optional
	ResponseStatus int32 `json:"responseStatus,omitempty"`

	// Error describes a DNS, TLS, timeout or connection failure.
	// +optional
	Error string `json:"error,omitempty"`
}

// ExpressionFailure describes the first of a run of deliveries that have failed in a filter or a transform.
type ExpressionFailure struct {
	// Expression is the one that failed.
	// +kubebuilder:validation:Enum=filter;transform
	// +required
	Expression string `json:"expression"`

	// Since is when the delivery failed.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +required
	Since metav1.Time `json:"since"`

	// Error is the delivery's error. It holds nothing from the payload.
	// +optional
	Error string `json:"error,omitempty"`
}

// WebhookEndpointList is a list of WebhookEndpoints.
//
// +kubebuilder:object:root=true
type WebhookEndpointList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WebhookEndpoint `json:"items"`
}
