// Package v1 holds the entrega.dev/v1 API: the WebhookEndpoint, the EventType, the EventSource and the WebhookSettings.
//
// +kubebuilder:object:generate=true
// +groupName=entrega.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's types.
var GroupVersion = schema.GroupVersion{Group: "entrega.dev", Version: "v1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&WebhookEndpoint{}, &WebhookEndpointList{}, &EventType{}, &EventTypeList{}, &EventSource{}, &EventSourceList{},
		&WebhookSettings{}, &WebhookSettingsList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
