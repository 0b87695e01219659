package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// EndpointTest sends one entrega.test request when it is created. It is not stored.
//
// +kubebuilder:object:root=true
type EndpointTest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the endpoint.
	Spec EndpointTestSpec `json:"spec,omitzero"`
	// Status is the outcome.
	// +optional
	Status EndpointTestStatus `json:"status,omitzero"`
}

// EndpointTestSpec names the endpoint to test.
type EndpointTestSpec struct {
	// Endpoint is the WebhookEndpoint's name.
	Endpoint string `json:"endpoint"`
	// Field names an EventType whose example is sent in place of entrega.test.
	Field string `json:"field,omitempty"`
}

// EndpointTestStatus is a test's outcome.
type EndpointTestStatus struct {
	// Succeeded is true for a complete 2xx response.
	Succeeded bool `json:"succeeded"`
	// Attempt is the request.
	Attempt Attempt `json:"attempt"`
}

// EndpointRecovery makes, when it is created, one new delivery for each event that an endpoint
// has not received, up to 10,000. It is not stored.
//
// +kubebuilder:object:root=true
type EndpointRecovery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec selects the events.
	Spec EndpointRecoverySpec `json:"spec,omitzero"`
	// Status is the outcome.
	// +optional
	Status EndpointRecoveryStatus `json:"status,omitzero"`
}

// EndpointRecoverySpec selects the events to recover.
type EndpointRecoverySpec struct {
	// Endpoint is the WebhookEndpoint's name.
	Endpoint string `json:"endpoint"`
	// Since is the start of the period, inclusive.
	Since metav1.Time `json:"since"`
	// Until is the end of the period, exclusive. The default is now.
	Until *metav1.Time `json:"until,omitempty"`
	// IncludeMissed adds matching events that never had a delivery to the endpoint.
	IncludeMissed bool `json:"includeMissed,omitempty"`
	// DryRun counts without creating.
	DryRun bool `json:"dryRun,omitempty"`
}

// EndpointRecoveryStatus is a recovery's outcome.
type EndpointRecoveryStatus struct {
	// Created is the number of deliveries made, or that a dry run would make.
	Created int32 `json:"created"`
	// HasMore is true when another recovery would find more.
	HasMore bool `json:"hasMore"`
}
