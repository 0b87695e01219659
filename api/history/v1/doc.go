// Package v1 holds the history.entrega.dev/v1 API, which the dispatcher serves from its store.
// There is no watch, so read these types with an uncached client.
//
// +kubebuilder:object:generate=true
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.entrega.history.v1
// +groupName=history.entrega.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's types.
var GroupVersion = schema.GroupVersion{Group: "history.entrega.dev", Version: "v1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Delivery{}, &DeliveryList{}, &WebhookEvent{}, &WebhookEventList{},
		&EndpointTest{}, &EndpointRecovery{}, &EndpointReport{}, &AttemptReport{}, &ConsoleToken{},
		&EndpointRetry{}, &RecoveryReport{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
