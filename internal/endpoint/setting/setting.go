// Package setting describes each setting of an endpoint once. REST, ownership, the installation's defaults, the audit
// trail, import and export all follow from this description.
package setting

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Field describes one field of a WebhookEndpoint's spec.
type Field struct {
	// Spec is its JSON name in the spec. Key is its name in REST, which is empty if REST cannot set it.
	Spec, Key string
	// ProviderOnly keeps a tenant from setting it.
	ProviderOnly bool
	// Shared lets REST change it even if it was last set in Kubernetes.
	Shared bool
	// Secret is true if REST keeps the value in a Secret, which the spec names.
	Secret bool
	// Default is nil unless the installation can give a default. It then returns an error for a value out of range.
	Default func(*spec) error
	// Column is its column in the files of import and export, or empty if those do not carry it.
	Column string
	// AuditMembers gives each member of the field's object a change of its own in the audit trail, such as "tls.systemRoots".
	AuditMembers bool
	// AuditMasks is the audit key, if any, of a map whose values the trail leaves out, since people put credentials there.
	AuditMasks string
}

type spec = entregav1.WebhookEndpointSpec

// Table has a row for every field of the spec. Messages list fields and columns in this order.
var Table = []Field{
	{Spec: "tenant", Key: "tenant", Shared: true, Column: "tenant"},
	{Spec: "url", Key: "url", Shared: true, Column: "url"},
	{Spec: "events", Key: "events", Shared: true, Column: "events"},
	{Spec: "signingSecretName", Secret: true, Column: "secret"},
	{Spec: "externalId", Key: "externalId", Column: "externalId"},
	{Spec: "displayName", Key: "name", Shared: true, Column: "name"},
	{Spec: "active", Key: "active", Shared: true},
	{Spec: "metadata", Key: "metadata"},
	{Spec: "paused", Key: "paused"},
	{Spec: "ordered", Key: "ordered"},
	{Spec: "filter", Key: "filter"},
	{Spec: "timeout", Key: "timeout", ProviderOnly: true, Default: checkedWhenRead},
	{Spec: "retry", Key: "retry", ProviderOnly: true, Default: checkRetry},
	{Spec: "autoDisable", Key: "autoDisable", ProviderOnly: true, Default: checkAutoDisable},
	{Spec: "maxConcurrency", Key: "maxConcurrency", ProviderOnly: true, Default: checkMaxConcurrency},
	{Spec: "rateLimit", Key: "rateLimit", Default: checkRateLimit},
	{Spec: "signatures", Key: "signatures", Default: checkedWhenRead},
	{Spec: "signingKeyType", Key: "signingKeyType"},
	{Spec: "transform", Key: "transform", AuditMembers: true, AuditMasks: "transform.headers"},
	{Spec: "batch", Key: "batch"},
	{Spec: "locked", Key: "locked", ProviderOnly: true, Column: "locked"},
	{Spec: "headers", Key: "headers", Column: "headers", AuditMasks: "headers"},
	{Spec: "headersSecretName", Key: "headers", Secret: true, Column: "headers"},
	{Spec: "oauth2", Key: "oauth2", Secret: true, AuditMembers: true, AuditMasks: "oauth2.params"},
	{Spec: "tls", Key: "tls", Secret: true, AuditMembers: true},
	{Spec: "credentialsSecretName", Key: "credentials", Secret: true},
}

// Settings are what both a create and a patch may set through REST. Endpoints store a digest of a create's JSON, so
// the keys must keep their order, and a new one must be left out when it is not set.
type Settings struct {
	Name   string   `json:"name,omitempty" maxLength:"200"`
	URL    string   `json:"url,omitempty" maxLength:"2048" doc:"user:password@ becomes an Authorization header, or the credentials of a broker."`
	Events []string `json:"events,omitempty" doc:"Exact names, prefix.* or *. The default is *."`

	ExternalID     string                   `json:"externalId,omitempty" maxLength:"200" doc:"Your own id, unique within the tenant."`
	Metadata       map[string]string        `json:"metadata,omitempty" maxProperties:"20" doc:"Your own pairs. The tenant sees them too."`
	Paused         bool                     `json:"paused,omitempty" doc:"Deliveries wait, using no attempts."`
	Ordered        bool                     `json:"ordered,omitempty" doc:"One delivery at a time, in commit order."`
	Filter         string                   `json:"filter,omitempty" maxLength:"4096" doc:"CEL over payload, field and tenant."`
	RateLimit      *entregav1.RateLimit     `json:"rateLimit,omitempty" doc:"A tenant cannot go above the default."`
	Timeout        *metav1.Duration         `json:"timeout,omitempty" doc:"From 10ms to 5m. Not for a tenant."`
	Retry          *entregav1.Retry         `json:"retry,omitempty" doc:"Not for a tenant."`
	AutoDisable    *entregav1.AutoDisable   `json:"autoDisable,omitempty" doc:"Not for a tenant."`
	MaxConcurrency *int32                   `json:"maxConcurrency,omitempty" doc:"Not for a tenant."`
	Signatures     []entregav1.Signature    `json:"signatures,omitzero" doc:"Up to four more signature headers. [] turns off the default ones."`
	SigningKeyType entregav1.SigningKeyType `json:"signingKeyType,omitempty" enum:"HMAC,Ed25519" doc:"It cannot be changed."`
	Transform      *entregav1.Transform     `json:"transform,omitempty" doc:"Reshapes each request: a preset, or CEL over payload, field, tenant, id and createdAt."`
	Batch          *entregav1.Batch         `json:"batch,omitempty" doc:"Sends several events in one request. {} has the defaults."`

	Headers     map[string]string  `json:"headers,omitempty" maxProperties:"32" doc:"Extra request headers, replaced whole. No reply has their values."`
	OAuth2      *OAuth2            `json:"oauth2,omitempty" doc:"A client-credentials grant, replaced whole."`
	TLS         *TLS               `json:"tls,omitempty" doc:"A private authority, a client certificate or both, replaced whole."`
	Credentials *BrokerCredentials `json:"credentials,omitempty" doc:"A broker's, replaced whole. No reply has them."`

	Locked []string `json:"locked,omitempty" enum:"filter,transform,signatures" doc:"The settings that a tenant cannot set, change or clear. Not for a tenant."`
}

// Shown are the settings that REST's replies show as the spec has them. Null stands for the default.
type Shown struct {
	Paused         bool                     `json:"paused"`
	Ordered        bool                     `json:"ordered"`
	Filter         *string                  `json:"filter"`
	RateLimit      *entregav1.RateLimit     `json:"rateLimit"`
	Timeout        *metav1.Duration         `json:"timeout" nullable:"true"`
	Retry          *entregav1.Retry         `json:"retry"`
	AutoDisable    *entregav1.AutoDisable   `json:"autoDisable"`
	MaxConcurrency *int32                   `json:"maxConcurrency"`
	Signatures     []entregav1.Signature    `json:"signatures"`
	SigningKeyType entregav1.SigningKeyType `json:"signingKeyType" enum:"HMAC,Ed25519"`
	Transform      *entregav1.Transform     `json:"transform"`
	Batch          *entregav1.Batch         `json:"batch"`
	Locked         []string                 `json:"locked" nullable:"false" enum:"filter,transform,signatures" doc:"The settings that a tenant cannot set, change or clear."`
}

// OAuth2 is a client-credentials grant as REST takes it.
type OAuth2 struct {
	TokenURL     string            `json:"tokenURL"`
	ClientID     string            `json:"clientID"`
	ClientSecret string            `json:"clientSecret"`
	Scopes       []string          `json:"scopes,omitempty"`
	Params       map[string]string `json:"params,omitempty" doc:"Extra form values of the token request, such as audience."`
}

// TLS is an endpoint's own TLS settings as REST takes them.
type TLS struct {
	CA          string `json:"ca,omitempty" doc:"PEM certificates to trust."`
	Certificate string `json:"certificate,omitempty" doc:"A PEM client certificate."`
	Key         string `json:"key,omitempty" doc:"The certificate's unencrypted PEM key."`
	SystemRoots bool   `json:"systemRoots,omitempty" doc:"Trusts the system's roots as well as ca."`
}

// BrokerCredentials are a broker's as REST takes them: one pair or the other.
type BrokerCredentials struct {
	Username        string `json:"username,omitempty" doc:"For Kafka, NATS and RabbitMQ."`
	Password        string `json:"password,omitempty"`
	AccessKeyID     string `json:"accessKeyID,omitempty" doc:"For SQS and S3."`
	SecretAccessKey string `json:"secretAccessKey,omitempty"`
}

// checkedWhenRead is the check of a default that endpoint.LoadDefaults parses or compiles itself.
func checkedWhenRead(*spec) error { return nil }

func checkRetry(s *spec) error {
	return checkNumber("retry.jitterPercent", cmp.Or(s.Retry, &entregav1.Retry{}).JitterPercent, 0, 100)
}

func checkAutoDisable(s *spec) error {
	return checkNumber("autoDisable.afterFailures", cmp.Or(s.AutoDisable, &entregav1.AutoDisable{}).AfterFailures, 0, 1_000_000_000)
}

func checkMaxConcurrency(s *spec) error {
	return checkNumber("maxConcurrency", s.MaxConcurrency, 1, 10_000)
}

func checkRateLimit(s *spec) error {
	if s.RateLimit == nil {
		return nil
	}
	return checkNumber("rateLimit.perSecond", &s.RateLimit.PerSecond, 1, 1_000_000)
}

func checkNumber(field string, n *int32, least, most int32) error {
	if n != nil && (*n < least || *n > most) {
		return fmt.Errorf("%s: %d must be from %d to %d", field, *n, least, most)
	}
	return nil
}
