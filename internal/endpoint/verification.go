package endpoint

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

const (
	// UnverifiedAnnotation on an endpoint holds a digest of a URL that REST has set, until that has answered a challenge.
	// It is written together with the URL, and survives a restore.
	UnverifiedAnnotation = "entrega.dev/unverified-url"
	// ReasonUnverified is that of such an endpoint while its namespace verifies URLs.
	ReasonUnverified = "Unverified"
	// UnverifiedCause is the message that goes with that reason.
	UnverifiedCause = "The URL is not verified."
)

// IsUnverified reports whether obj's present URL has yet to answer a challenge. One that was set in Kubernetes need not.
func IsUnverified(obj *entregav1.WebhookEndpoint) bool {
	mark := obj.Annotations[UnverifiedAnnotation]
	return mark != "" && mark == digest(obj.Spec.URL)
}

// SetUnverified decides what IsUnverified says of obj.
func SetUnverified(obj *entregav1.WebhookEndpoint, unverified bool) {
	if unverified {
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, UnverifiedAnnotation, digest(obj.Spec.URL))
	} else {
		delete(obj.Annotations, UnverifiedAnnotation)
	}
}
