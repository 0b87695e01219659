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
	// Since is the start of the period, inclusive. The default is every delivery that ended failed since the
	// latest outage began, whenever it was made.
	// +optional
	Since metav1.Time `json:"since,omitzero"`
	// Until is the end of the period, exclusive. The default is now.
	Until *metav1.Time `json:"until,omitempty"`
	// IncludeMissed adds matching events that never had a delivery to the endpoint, and those that were dismissed.
	IncludeMissed bool `json:"includeMissed,omitempty"`
	// IncludeSucceeded replays the period, with the events that the endpoint has received. It needs Since.
	IncludeSucceeded bool `json:"includeSucceeded,omitempty"`
	// DryRun counts without creating.
	DryRun bool `json:"dryRun,omitempty"`
}

// EndpointRecoveryStatus is a recovery's outcome.
type EndpointRecoveryStatus struct {
	// ID stands for the deliveries made, in a RecoveryReport. It is absent if none was.
	ID string `json:"id,omitempty"`
	// Since is the spec's, or else when the latest outage began. It is absent if there has been none, or none is found yet.
	// +optional
	Since metav1.Time `json:"since,omitzero"`
	// Created is the number of deliveries made, or that a dry run would make.
	Created int32 `json:"created"`
	// Waiting is the number of pending deliveries that it has left alone.
	// +optional
	Waiting int64 `json:"waiting"`
	// HasMore is true when another recovery would find more.
	HasMore bool `json:"hasMore"`
}

// RecoveryReport counts, when it is created, the deliveries that a recovery has made. It is not stored.
//
// +kubebuilder:object:root=true
type RecoveryReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the recovery.
	Spec RecoveryReportSpec `json:"spec,omitzero"`
	// Status has the counts.
	// +optional
	Status RecoveryReportStatus `json:"status,omitzero"`
}

// RecoveryReportSpec names the recovery to report on.
type RecoveryReportSpec struct {
	// Endpoint is the WebhookEndpoint's name.
	Endpoint string `json:"endpoint"`
	// ID is the one in the EndpointRecovery's status.
	ID string `json:"id"`
}

// RecoveryReportStatus counts a recovery's own deliveries. It leaves out those that the filter has dropped, or that have been removed.
type RecoveryReportStatus struct {
	// Created is the sum of the others.
	Created int64 `json:"created"`
	// Pending wait for an attempt.
	Pending int64 `json:"pending"`
	// Succeeded have arrived.
	Succeeded int64 `json:"succeeded"`
	// Failed have failed for good.
	Failed int64 `json:"failed"`
}

// EndpointRetry makes, when it is created, all of an endpoint's waiting retries due now. It also ends a slowed
// endpoint's current gap. It is not stored.
//
// +kubebuilder:object:root=true
type EndpointRetry struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the endpoint.
	Spec EndpointRetrySpec `json:"spec,omitzero"`
	// Status is the outcome.
	// +optional
	Status EndpointRetryStatus `json:"status,omitzero"`
}

// EndpointRetrySpec names the endpoint to retry.
type EndpointRetrySpec struct {
	// Endpoint is the WebhookEndpoint's name.
	Endpoint string `json:"endpoint"`
}

// EndpointRetryStatus is a retry's outcome.
type EndpointRetryStatus struct {
	// Retried is the number of retries that were due later, and are due now.
	Retried int64 `json:"retried"`
}

// MissedEvents is the events whose deliveries to an endpoint have all failed, but for those cancelled or dismissed.
type MissedEvents struct {
	// Count is at most 10,000.
	Count int64 `json:"count"`
	// HasMore is true if the count has stopped early.
	HasMore bool `json:"hasMore,omitempty"`
	// Oldest is when the first of them was published.
	Oldest metav1.Time `json:"oldest"`
	// Newest is when the last of them was published.
	Newest metav1.Time `json:"newest"`
}
