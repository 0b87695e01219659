package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TransformPreset names a ready-made body.
//
// +kubebuilder:validation:Enum=joinotify;standard;cloudevents;slack
type TransformPreset string

// The presets.
const (
	TransformJoinotify   TransformPreset = "joinotify"
	TransformStandard    TransformPreset = "standard"
	TransformCloudEvents TransformPreset = "cloudevents"
	TransformSlack       TransformPreset = "slack"
)

// Transform reshapes each request. Its expressions are CEL over payload, field, tenant, id and createdAt.
//
// +kubebuilder:validation:XValidation:rule="!has(self.preset) || !(has(self.body) || has(self.contentType))",message="a preset sets the body and the content type; give preset, or body and contentType"
type Transform struct {
	// Preset is joinotify, standard, cloudevents or slack.
	// +optional
	Preset TransformPreset `json:"preset,omitempty" enum:"joinotify,standard,cloudevents,slack"`

	// Body is an expression that gives the request's body. The default is the payload.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Body string `json:"body,omitempty"`

	// ContentType is application/json by default. With a JSON type, body may give any value. With
	// application/x-www-form-urlencoded it gives a map or a string, and with any other type a string.
	// +kubebuilder:validation:MaxLength=200
	// +optional
	ContentType string `json:"contentType,omitempty"`

	// Headers has an expression for the value of each extra header. The tenant can read them, so credentials
	// belong in headersSecretName.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(name, size(self[name]) <= 1024)",message="an expression must have at most 1024 characters"
	// +optional
	Headers map[string]string `json:"headers,omitempty"`
}

// Batch sends several events in one request. A batch goes as soon as it reaches one of the three limits.
type Batch struct {
	// MaxEvents is the most events in a batch, up to 1000. The default is 100.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	MaxEvents *int32 `json:"maxEvents,omitempty"`

	// MaxBytes is the largest body, from 1024 to 4194304. A larger event goes alone. The default is 1048576.
	// +kubebuilder:validation:Minimum=1024
	// +kubebuilder:validation:Maximum=4194304
	// +optional
	MaxBytes *int32 `json:"maxBytes,omitempty"`

	// MaxWait is how long an event waits for others, up to 5m. The default is 1s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) <= duration('5m')",message="must be a duration from 0s to 5m in the units ms, s or m, such as 1s"
	// +optional
	MaxWait *metav1.Duration `json:"maxWait,omitempty"`
}
