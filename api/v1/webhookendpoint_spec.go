package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WebhookEndpointSpec says where events go and how they are delivered. A number that is left out
// takes the installation's default at run time.
//
// +kubebuilder:validation:XValidation:rule="has(self.tenant) == has(oldSelf.tenant) && (!has(self.tenant) || self.tenant == oldSelf.tenant)",message="tenant is immutable and cannot be added or removed; create another endpoint",fieldPath=".tenant"
// +kubebuilder:validation:XValidation:rule="(has(self.signingKeyType) && self.signingKeyType == 'Ed25519') == (has(oldSelf.signingKeyType) && oldSelf.signingKeyType == 'Ed25519')",message="is immutable; create another endpoint",fieldPath=".signingKeyType"
// +kubebuilder:validation:XValidation:rule="!has(self.signingKeyType) || self.signingKeyType != 'Ed25519' || !has(self.signatures) || size(self.signatures) == 0",message="are HMACs, which an endpoint with signingKeyType Ed25519 does not send; remove one of the two",fieldPath=".signatures"
// +kubebuilder:validation:XValidation:rule="!has(self.batch) || !has(self.transform) || !has(self.transform.headers) || size(self.transform.headers) == 0",message="cannot be set together with batch, since a request then has many events",fieldPath=".transform.headers"
// +kubebuilder:validation:XValidation:rule="!(has(self.batch) && has(self.transform) && has(self.transform.preset) && self.transform.preset == 'slack') || (oldSelf.hasValue() && has(oldSelf.value().batch) && has(oldSelf.value().transform) && has(oldSelf.value().transform.preset) && oldSelf.value().transform.preset == 'slack')",optionalOldSelf=true,message="cannot be set together with the preset slack, since Slack takes one message in a request",fieldPath=".batch"
type WebhookEndpointSpec struct {
	// URL receives each event as a signed POST. Only https and public addresses are called unless the
	// dispatcher allows more. With its --allow-scheme, the URL may be that of Kafka, NATS, RabbitMQ, SQS or S3.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="isURL(self) && url(self).getScheme() in ['http', 'https', 'kafka', 'kafka+tls', 'nats', 'nats+tls', 'amqp', 'amqps', 'sqs', 'sqs+http', 's3', 's3+http'] && url(self).getHostname() != ''",message="must be an http or https URL with a host, such as https://example.com/path, or a kafka, nats, amqp, sqs or s3 URL"
	// +kubebuilder:validation:XValidation:rule="!self.matches('[[:space:][:cntrl:]]')",message="must not contain spaces or control characters"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^/]*//[^/?#]*@')",message="must not contain user:password@; put an Authorization header in a Secret and name it in headersSecretName"
	// +kubebuilder:validation:XValidation:rule="!isURL(self) || url(self).getPort() == '' || (double(url(self).getPort()) >= 1.0 && double(url(self).getPort()) <= 65535.0)",message="must have a port from 1 to 65535"
	// +required
	URL string `json:"url"`

	// Events lists the event names to deliver: an exact name, "prefix.*" or "*".
	// +kubebuilder:default={"*"}
	// +kubebuilder:validation:MaxItems=200
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must name at least one event; leave it out to receive all"
	// +kubebuilder:validation:items:MaxLength=200
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^([*]|[^*[:cntrl:]]+([.][*])?)$')",message="must be an exact event name, 'prefix.*' or '*'"
	// +kubebuilder:validation:items:XValidation:rule="self == self.trim()",message="must not begin or end with white space"
	// +listType=atomic
	// +optional
	Events []string `json:"events,omitempty"`

	// DisplayName is the endpoint's name in the REST API.
	// +kubebuilder:validation:MaxLength=200
	// +optional
	DisplayName string `json:"displayName,omitempty"`

	// Tenant limits the endpoint to events published for this tenant. Without it, the endpoint gets only
	// events that have no tenant. It is immutable.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^[:cntrl:]]+$')",message="must not be empty or contain control characters; leave it out for no tenant"
	// +kubebuilder:validation:XValidation:rule="self == self.trim()",message="must not begin or end with white space"
	// +optional
	Tenant string `json:"tenant,omitempty"`

	// ExternalID is your own id for the endpoint. REST refuses one that another endpoint of the tenant has.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^[:cntrl:]]+$')",message="must not be empty or contain control characters"
	// +kubebuilder:validation:XValidation:rule="self == self.trim()",message="must not begin or end with white space"
	// +optional
	ExternalID string `json:"externalId,omitempty"`

	// Metadata is up to 20 pairs of your own. REST and operational events show them, to the tenant too. A key
	// has at most 64 characters, and a value 500.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.matches('^[^[:cntrl:]]{1,64}$'))",message="a key must be 1 to 64 characters, none of them a control character"
	// +kubebuilder:validation:XValidation:rule="self.all(key, size(self[key]) <= 500)",message="a value must have at most 500 characters"
	// +optional
	Metadata map[string]string `json:"metadata,omitempty"`

	// Active is false while the endpoint is disabled, and setting it to true reactivates the endpoint. The
	// operator sets it to false on auto-disable, so leave it out of manifests kept in Git.
	// +kubebuilder:default=true
	// +optional
	Active *bool `json:"active,omitempty"`

	// SigningSecretName names a Secret with the entry "secret" and, during a rotation, "previous". Like
	// every Secret that an endpoint names, it must be labelled entrega.dev/use=endpoint. By default the
	// operator generates one.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Secret in the same namespace: lower-case letters, digits, '-' and '.'"
	// +optional
	SigningSecretName string `json:"signingSecretName,omitempty"`

	// SigningKeyType is HMAC, the default, or Ed25519, with which receivers hold only status.publicKey. It is immutable.
	// +optional
	SigningKeyType SigningKeyType `json:"signingKeyType,omitempty"`

	// Signatures are sent beside Entrega's own, for receivers that already check another layout. The default
	// is the installation's, and an empty list means none.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	// +optional
	Signatures []Signature `json:"signatures,omitzero"`

	// Timeout is the deadline of a whole attempt, from 10ms to 5m. The default is 20s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('10ms') && duration(self) <= duration('5m')",message="must be a duration from 10ms to 5m in the units ms, s, m or h, such as 20s"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Retry sets when a failed attempt is repeated.
	// +optional
	Retry *Retry `json:"retry,omitempty"`

	// AutoDisable sets when failures disable the endpoint.
	// +optional
	AutoDisable *AutoDisable `json:"autoDisable,omitempty"`

	// MaxConcurrency is the most requests in flight, across all replicas. The default is 32.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MaxConcurrency *int32 `json:"maxConcurrency,omitempty"`

	// Paused makes deliveries wait, using no attempts, until it is lifted.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Ordered sends one delivery at a time in commit order. The next waits until this one has succeeded or
	// failed for good.
	// +optional
	Ordered bool `json:"ordered,omitempty"`

	// RateLimit caps how fast attempts start, across all replicas. Waiting uses no attempt.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// Filter is a CEL expression over payload, field and tenant. False makes no delivery, and an
	// evaluation error makes a failed one.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Filter string `json:"filter,omitempty"`

	// Headers are added to every request. Entrega's own headers cannot be replaced. Credentials belong in
	// headersSecretName.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^[-!#$%&*+.^_|~0-9A-Za-z]{1,128}$'))",message="a header name must be 1 to 128 letters, digits or characters of -!#$%&*+.^_|~"
	// +kubebuilder:validation:XValidation:rule="self.all(name, !name.matches('(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'))",message="must not set a reserved header: Entrega's own (webhook-*, X-Joinotify-*), Content-Type, Content-Length, Content-Encoding, Host, Expect or a hop-by-hop header"
	// +optional
	Headers map[string]HeaderValue `json:"headers,omitempty"`

	// HeadersSecretName names a Secret whose entries are added as headers. They win over headers of the same
	// name in the spec.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Secret in the same namespace: lower-case letters, digits, '-' and '.'"
	// +optional
	HeadersSecretName string `json:"headersSecretName,omitempty"`

	// TLS sets a private certificate authority, a client certificate, or both.
	// +optional
	TLS *TLS `json:"tls,omitempty"`

	// OAuth2 sends a bearer token from the client-credentials grant.
	// +optional
	OAuth2 *OAuth2 `json:"oauth2,omitempty"`

	// CredentialsSecretName names a Secret with a broker's "username" and "password", or with "accessKeyID" and
	// "secretAccessKey" for SQS and S3.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Secret in the same namespace: lower-case letters, digits, '-' and '.'"
	// +optional
	CredentialsSecretName string `json:"credentialsSecretName,omitempty"`

	// Transform reshapes each request. An error fails the delivery without a request.
	// +optional
	Transform *Transform `json:"transform,omitempty"`

	// Batch sends several events in one request.
	// +optional
	Batch *Batch `json:"batch,omitempty"`

	// Locked names the settings that a tenant cannot set, change or clear: filter, transform or signatures.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:Enum=filter;transform;signatures
	// +listType=atomic
	// +optional
	Locked []string `json:"locked,omitempty"`
}

// HeaderValue is the value of an extra request header.
//
// +kubebuilder:validation:MaxLength=4096
// +kubebuilder:validation:XValidation:rule="!self.matches('[[:cntrl:]]')",message="a header value must not contain line breaks or other control characters"
type HeaderValue string

// Retry sets when a failed attempt is repeated.
type Retry struct {
	// Intervals are the gaps between attempts, each from 10ms to 720h and counted from the end of the attempt
	// before. An empty list means no retries. The default is [60s, 5m, 30m, 2h, 6h].
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:Type=string
	// +kubebuilder:validation:items:MaxLength=32
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('10ms') && duration(self) <= duration('720h')",message="must be a duration from 10ms to 720h in the units ms, s, m or h, such as 90s or 48h"
	// +listType=atomic
	// +optional
	Intervals []metav1.Duration `json:"intervals,omitzero"`

	// JitterPercent spreads each gap at random by up to this share of it. The default is 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	JitterPercent *int32 `json:"jitterPercent,omitempty"`

	// HonorRetryAfter lets Retry-After on a 429 or 503 lengthen a gap, up to the longest interval.
	// +optional
	HonorRetryAfter *bool `json:"honorRetryAfter,omitempty"`
}

// AutoDisable sets when failures disable an endpoint.
type AutoDisable struct {
	// AfterFailures is the number of failed attempts in a row that disables the endpoint; at 60% of it the
	// endpoint is Degraded. 0 means never. The default is 50.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	AfterFailures *int32 `json:"afterFailures,omitempty"`

	// MinDuration disables the endpoint only if the run of failures has also lasted this long, up to 720h.
	// The default is 0s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s') && duration(self) <= duration('720h')",message="must be a duration from 0s to 720h in the units ms, s, m or h, such as 30m or 48h"
	// +optional
	MinDuration *metav1.Duration `json:"minDuration,omitempty"`

	// OnGone disables the endpoint at once when it answers 410.
	// +optional
	OnGone *bool `json:"onGone,omitempty"`

	// SlowDown gives an endpoint that has succeeded 20 times one attempt at a time, with growing gaps, after 10 failures in a row.
	// An afterFailures over 10 then disables it no sooner than the sum of the retry intervals; onGone still does at once. The default is true.
	// +optional
	SlowDown *bool `json:"slowDown,omitempty"`
}

// RateLimit caps how fast attempts start.
type RateLimit struct {
	// PerSecond is the most attempts that start in a second.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +required
	PerSecond int32 `json:"perSecond"`
}

// TLS holds an endpoint's own TLS settings.
type TLS struct {
	// SecretName names a Secret with "ca.crt" to trust, "tls.crt" and "tls.key" for mutual TLS, or all three.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Secret in the same namespace: lower-case letters, digits, '-' and '.'"
	// +required
	SecretName string `json:"secretName"`

	// SystemRoots trusts the system's certificate authorities as well as "ca.crt". The token URL of oauth2
	// always trusts both.
	// +optional
	SystemRoots bool `json:"systemRoots,omitempty"`
}

// OAuth2 holds the settings of the client-credentials grant.
type OAuth2 struct {
	// TokenURL is where tokens are fetched, through the egress guard.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="isURL(self) && url(self).getScheme() in ['http', 'https'] && url(self).getHostname() != ''",message="must be an http or https URL with a host, such as https://example.com/path"
	// +kubebuilder:validation:XValidation:rule="!self.matches('[[:space:][:cntrl:]]')",message="must not contain spaces or control characters"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^/]*//[^/?#]*@')",message="must not contain user:password@; put clientID and clientSecret in the Secret named by secretName"
	// +kubebuilder:validation:XValidation:rule="!isURL(self) || url(self).getPort() == '' || (double(url(self).getPort()) >= 1.0 && double(url(self).getPort()) <= 65535.0)",message="must have a port from 1 to 65535"
	// +required
	TokenURL string `json:"tokenURL"`

	// SecretName names a Secret with the entries "clientID" and "clientSecret".
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Secret in the same namespace: lower-case letters, digits, '-' and '.'"
	// +required
	SecretName string `json:"secretName"`

	// Scopes are requested with each token.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[!-~]+$')",message="must be one scope without spaces; list each scope separately"
	// +listType=atomic
	// +optional
	Scopes []string `json:"scopes,omitempty"`

	// Params are extra form values of the token request, such as audience. Each has at most 2048 characters.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^[!-~]{1,128}$'))",message="a parameter's name must be 1 to 128 ASCII characters without spaces"
	// +kubebuilder:validation:XValidation:rule="self.all(name, !(name in ['grant_type', 'scope', 'client_id', 'client_secret']))",message="must not set grant_type, scope, client_id or client_secret; use scopes, and the Secret named by secretName"
	// +kubebuilder:validation:XValidation:rule="self.all(name, size(self[name]) <= 2048)",message="a parameter's value must have at most 2048 characters"
	// +optional
	Params map[string]string `json:"params,omitempty"`
}
