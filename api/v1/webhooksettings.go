package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WebhookSettings are one namespace's settings, which override the installation's. Its name must be "default".
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=webhooksettings,singular=webhooksettings,shortName=whs
// +kubebuilder:printcolumn:name="Prefix",type=string,JSONPath=`.status.applied.headerPrefix`
// +kubebuilder:printcolumn:name="Retention",type=string,JSONPath=`.status.applied.retention`
// +kubebuilder:printcolumn:name="Verify-URLs",type=boolean,JSONPath=`.status.applied.verifyURLs`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Portal",type=string,JSONPath=`.status.applied.portal.name`,priority=1
// +kubebuilder:printcolumn:name="Mail-From",type=string,JSONPath=`.status.applied.mail.from`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'default'",message="the name must be default, since a namespace has one WebhookSettings"
type WebhookSettings struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec has what differs from the installation's settings.
	// +kubebuilder:default={}
	// +optional
	Spec WebhookSettingsSpec `json:"spec,omitzero"`

	// Status says whether the spec is usable, and keeps the last one that was.
	// +optional
	Status WebhookSettingsStatus `json:"status,omitzero"`
}

// WebhookSettingsSpec has what differs from the installation's settings.
type WebhookSettingsSpec struct {
	// EndpointDefaults are for the fields that an endpoint leaves out. They override --endpoint-defaults, field by field.
	// +optional
	EndpointDefaults *EndpointDefaults `json:"endpointDefaults,omitempty"`

	// HeaderPrefix begins the names of Entrega's own headers, in place of --header-prefix. With "none", a request has only
	// Standard Webhooks' headers and the endpoint's signatures.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	HeaderPrefix string `json:"headerPrefix,omitempty"`

	// Retention is how long the namespace's history is kept. It may not be longer than the installation's --retention.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s in the units s, m or h, such as 168h for seven days"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[0-9]+m$')",message="m is minutes, not months; write hours, such as 720h, or add 0s if minutes are meant"
	// +optional
	Retention *metav1.Duration `json:"retention,omitempty"`

	// Portal is how the portal shows whose it is. It replaces --portal-theme whole.
	// +optional
	Portal *PortalTheme `json:"portal,omitempty"`

	// Mail is whom the mail to tenants comes from. It needs the dispatcher's --smtp-url.
	// +optional
	Mail *MailSender `json:"mail,omitempty"`

	// VerifyURLs makes the deliveries to a tenant's URL that is set through REST wait until it has answered a challenge.
	// +optional
	VerifyURLs bool `json:"verifyURLs,omitempty"`
}

// EndpointDefaults are a namespace's values for the fields that an endpoint leaves out.
type EndpointDefaults struct {
	// Timeout is the deadline of a whole attempt, from 10ms to 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('10ms') && duration(self) <= duration('5m')",message="must be a duration from 10ms to 5m in the units ms, s, m or h, such as 20s"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Retry sets when a failed attempt is repeated.
	// +optional
	Retry *Retry `json:"retry,omitempty"`

	// AutoDisable sets when failures disable an endpoint.
	// +optional
	AutoDisable *AutoDisable `json:"autoDisable,omitempty"`

	// MaxConcurrency is the most requests in flight to one endpoint.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MaxConcurrency *int32 `json:"maxConcurrency,omitempty"`

	// RateLimit caps how fast one endpoint's attempts start. A tenant cannot set a higher one.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// Signatures replace the installation's. An empty list means none.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	// +optional
	Signatures []Signature `json:"signatures,omitzero"`

	// Headers are added to every request, unless the endpoint sets one of the same name. Every receiver gets them, so
	// they are no place for a credential.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Headers map[string]HeaderValue `json:"headers,omitempty"`

	// Transform is for the endpoints that have none. One with "transform: {}" gets the payload as it was published.
	// +optional
	Transform *Transform `json:"transform,omitempty"`
}

// PortalTheme is how the portal shows whose it is.
type PortalTheme struct {
	// Name is the product's.
	// +kubebuilder:validation:MaxLength=100
	// +optional
	Name string `json:"name,omitempty"`

	// Color is written like "#0f766e". YAML needs the quotes.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^#([0-9A-Fa-f]{3}){1,2}$')",message="must be written like \"#0f766e\""
	// +optional
	Color string `json:"color,omitempty"`

	// Logo is a data:image/ URL of at most 128 KiB.
	// +kubebuilder:validation:MaxLength=131072
	// +kubebuilder:validation:XValidation:rule="self.startsWith('data:image/')",message="must be a data:image/ URL, because the portal loads nothing from elsewhere"
	// +optional
	Logo string `json:"logo,omitempty"`
}

// MailSender is whom a namespace's mail comes from.
type MailSender struct {
	// From is an address, with or without a name, in place of --mail-from.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	From string `json:"from,omitempty"`

	// Link is where a customer manages its endpoints, in place of --mail-link.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Link string `json:"link,omitempty"`
}

// WebhookSettingsStatus says whether the spec is usable, and keeps the last one that was.
type WebhookSettingsStatus struct {
	// Applied is the last spec that had no fault. It holds while the spec has one.
	// +optional
	Applied *WebhookSettingsSpec `json:"applied,omitempty"`

	// AppliedGeneration is the generation of that spec.
	// +optional
	AppliedGeneration int64 `json:"appliedGeneration,omitempty"`

	// MaxRetention is the installation's --retention, as a dispatcher has reported it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s"
	// +optional
	MaxRetention *metav1.Duration `json:"maxRetention,omitempty"`

	// ObservedGeneration is the generation of the spec that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions has Ready.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// WebhookSettingsList is a list of WebhookSettings.
//
// +kubebuilder:object:root=true
type WebhookSettingsList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WebhookSettings `json:"items"`
}
