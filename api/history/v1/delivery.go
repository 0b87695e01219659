package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DeliveryPhase is where a delivery stands.
//
// +enum
type DeliveryPhase string

const (
	// DeliveryPending waits for an attempt, or is in one.
	DeliveryPending DeliveryPhase = "Pending"
	// DeliverySucceeded got a 2xx response.
	DeliverySucceeded DeliveryPhase = "Succeeded"
	// DeliveryFailed will not be tried again.
	DeliveryFailed DeliveryPhase = "Failed"
)

// Delivery is one event's cycle of attempts at one endpoint. Its name is its id.
//
// +kubebuilder:object:root=true
type Delivery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what is delivered where.
	// +optional
	Spec DeliverySpec `json:"spec,omitzero"`
	// Status is what has come of it.
	// +optional
	Status DeliveryStatus `json:"status,omitzero"`
}

// DeliveryList is a page of them, newest first.
//
// +kubebuilder:object:root=true
type DeliveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Delivery `json:"items"`
}

// DeliverySpec says what is delivered where.
type DeliverySpec struct {
	// Endpoint is the WebhookEndpoint's name.
	Endpoint string `json:"endpoint"`
	// EndpointID is the endpoint's id in the REST API.
	EndpointID string `json:"endpointId"`
	// EventID is the WebhookEvent's name.
	EventID string `json:"eventId"`
	// Field is the event's name.
	Field string `json:"field"`
	// Tenant is the event's tenant.
	Tenant string `json:"tenant,omitempty"`
	// RedeliveryOf names the delivery that this one copies.
	RedeliveryOf string `json:"redeliveryOf,omitempty"`
}

// DeliveryStatus is what has come of a delivery.
type DeliveryStatus struct {
	// Phase is Pending, Succeeded or Failed.
	Phase DeliveryPhase `json:"phase"`
	// Attempt counts the attempts made.
	Attempt int32 `json:"attempt"`
	// ResponseStatus is the latest attempt's HTTP status. It is absent when no response came.
	ResponseStatus int32 `json:"responseStatus,omitempty"`
	// Error is the latest attempt's transport failure, or why the delivery failed without a request.
	Error string `json:"error,omitempty"`
	// NextRetryAt is set while a retry is scheduled.
	NextRetryAt *metav1.Time `json:"nextRetryAt,omitempty"`
	// ResolvedBy names, for a failed delivery, the copy that has succeeded.
	ResolvedBy string `json:"resolvedBy,omitempty"`
	// Attempts has every attempt, oldest first. A list shows only the latest.
	// +listType=atomic
	Attempts []Attempt `json:"attempts,omitempty"`
}

// Attempt is one request and what came of it.
type Attempt struct {
	// Number counts from 1.
	Number int32 `json:"number"`
	// StartedAt is when the attempt began.
	StartedAt metav1.MicroTime `json:"startedAt"`
	// URL is where the request went. It is set only when one Delivery is read.
	URL string `json:"url,omitempty"`
	// DurationMs is how long it took.
	DurationMs int64 `json:"durationMs"`
	// ResponseStatus is absent when no response came.
	ResponseStatus int32 `json:"responseStatus,omitempty"`
	// ResponseBody is the first 2,000 characters of the response.
	ResponseBody string `json:"responseBody,omitempty"`
	// ResponseHeaders has up to 2 KiB of a failure's headers, and only the request ids of a success. It is set only when one Delivery is read.
	ResponseHeaders map[string]string `json:"responseHeaders,omitempty"`
	// Error describes a DNS, TLS, timeout, connection, egress or OAuth2 failure.
	Error string `json:"error,omitempty"`
}
