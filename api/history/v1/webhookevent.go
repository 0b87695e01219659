package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WebhookEvent is a published event. Creating one publishes it, and its name is then its id.
//
// +kubebuilder:object:root=true
type WebhookEvent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the event.
	Spec WebhookEventSpec `json:"spec,omitzero"`
	// Status is set in the reply to a create.
	// +optional
	Status WebhookEventStatus `json:"status,omitzero"`
}

// WebhookEventList is a page of them, newest first.
//
// +kubebuilder:object:root=true
type WebhookEventList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WebhookEvent `json:"items"`
}

// WebhookEventSpec is an event.
type WebhookEventSpec struct {
	// Field is the event's name, which endpoints subscribe to.
	Field string `json:"field"`
	// Tenant limits the event to that tenant's endpoints.
	Tenant string `json:"tenant,omitempty"`
	// Payload is JSON text, which receivers get byte for byte.
	Payload string `json:"payload"`
	// IdempotencyKey makes a repeat return the first event.
	IdempotencyKey string `json:"idempotencyKey,omitempty"`
	// Tags are up to 8 strings by which the event can be found.
	// +listType=atomic
	Tags []string `json:"tags,omitempty"`
}

// WebhookEventStatus is what publishing an event made.
type WebhookEventStatus struct {
	// DeliveryIDs names one Delivery for each endpoint that matched.
	// +listType=atomic
	DeliveryIDs []string `json:"deliveryIds,omitempty"`
}
