package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// EndpointReport sums up an endpoint's last 24 hours when it is created. It is not stored.
//
// +kubebuilder:object:root=true
type EndpointReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the endpoint.
	Spec EndpointReportSpec `json:"spec,omitzero"`
	// Status is the report.
	// +optional
	Status EndpointReportStatus `json:"status,omitzero"`
}

// EndpointReportSpec names the endpoint to report on.
type EndpointReportSpec struct {
	// Endpoint is the WebhookEndpoint's name.
	Endpoint string `json:"endpoint"`
}

// EndpointReportStatus sums up an endpoint's last 24 hours.
type EndpointReportStatus struct {
	// TenantSuspended is true while the endpoint is sent nothing, because its tenant is suspended.
	TenantSuspended bool `json:"tenantSuspended,omitempty"`
	// Backlog is the number of pending deliveries.
	Backlog int64 `json:"backlog"`
	// OldestPendingAt is when the oldest of them was created.
	OldestPendingAt *metav1.Time `json:"oldestPendingAt,omitempty"`
	// Missed is absent if the endpoint has missed no event. It is not limited to the last 24 hours.
	Missed *MissedEvents `json:"missed,omitempty"`
	// Hours has 24 entries, oldest first.
	// +listType=atomic
	Hours []ReportHour `json:"hours,omitempty"`
	// Failures groups the sampled deliveries that are failing or have failed, most frequent first.
	// +listType=atomic
	Failures []FailureGroup `json:"failures,omitempty"`
}

// ReportHour describes the deliveries created in one hour, by their latest attempt.
type ReportHour struct {
	// Start is when the hour began.
	Start metav1.Time `json:"start"`
	// Succeeded counts the deliveries that have succeeded.
	Succeeded int32 `json:"succeeded"`
	// Failed counts those that have failed or wait for a retry.
	Failed int32 `json:"failed"`
	// MedianLatencyMs is the median duration of their latest attempts. For a sampled hour it is, within 10%, that of all
	// attempts in the two hours of the clock that it overlaps.
	MedianLatencyMs int64 `json:"medianLatencyMs"`
	// Sampled is true when the counts cover only the hour's latest 200 deliveries.
	Sampled bool `json:"sampled,omitempty"`
}

// FailureGroup is the failures that have one cause.
type FailureGroup struct {
	// Cause is "DNS", "TLS", "slow handler", "connection", "egress guard", "OAuth2", "filter", "transform",
	// "inactive", "deleted", "expired", "cancelled", or "HTTP" and a status.
	Cause string `json:"cause"`
	// Count is the number of deliveries.
	Count int32 `json:"count"`
	// LastAt is when the latest of them failed.
	LastAt metav1.Time `json:"lastAt"`
	// LastDelivery names it.
	LastDelivery string `json:"lastDelivery"`
	// Example is its error or response body.
	Example string `json:"example,omitempty"`
}

// AttemptReport returns, when it is created, the attempts recorded after a cursor. It is not stored.
//
// +kubebuilder:object:root=true
type AttemptReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where to read from.
	// +optional
	Spec AttemptReportSpec `json:"spec,omitzero"`
	// Status has the attempts.
	// +optional
	Status AttemptReportStatus `json:"status,omitzero"`
}

// AttemptReportSpec says where to read attempts from.
type AttemptReportSpec struct {
	// Endpoint limits the report to the WebhookEndpoint of that name.
	Endpoint string `json:"endpoint,omitempty"`
	// Cursor is the last report's. Without it the report is empty, and its cursor starts from now.
	Cursor string `json:"cursor,omitempty"`
}

// AttemptReportStatus has attempts, oldest first.
type AttemptReportStatus struct {
	// Attempts has at most 500 entries.
	// +listType=atomic
	Attempts []ReportedAttempt `json:"attempts,omitempty"`
	// Cursor is where the next report goes on.
	Cursor string `json:"cursor"`
	// HasMore is true when the next report need not wait.
	HasMore bool `json:"hasMore,omitempty"`
}

// ReportedAttempt is an attempt with its delivery.
type ReportedAttempt struct {
	// Delivery is the Delivery's name.
	Delivery string `json:"delivery"`
	// Endpoint is the WebhookEndpoint's name.
	Endpoint string `json:"endpoint"`
	// Field is the event's name.
	Field string `json:"field"`
	// Succeeded is true for a complete 2xx response.
	Succeeded bool `json:"succeeded"`
	// Attempt is the request.
	Attempt Attempt `json:"attempt"`
}
