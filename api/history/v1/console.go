package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConsoleToken issues, when it is created, a token for the REST API that covers the namespace for one
// hour. It has the scopes that RBAC gives its creator. The reply shows it once.
//
// +kubebuilder:object:root=true
type ConsoleToken struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Status is the token.
	// +optional
	Status ConsoleTokenStatus `json:"status,omitzero"`
}

// ConsoleTokenStatus is an issued token.
type ConsoleTokenStatus struct {
	// Token goes in the header "Authorization: Bearer".
	Token string `json:"token"`
	// Scopes are some of publish, read and manage.
	// +listType=atomic
	Scopes []string `json:"scopes"`
	// ExpiresAt is when the token stops working.
	ExpiresAt metav1.Time `json:"expiresAt"`
	// PortalURL opens the console. It is absent if the dispatcher has no --public-url.
	PortalURL string `json:"portalUrl,omitempty"`
}
