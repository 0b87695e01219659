package rest

import (
	"cmp"

	"github.com/danielgtaylor/huma/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
)

// Endpoint is exported only so that encoders see it where it is embedded. A setting that is null has the installation's default.
type Endpoint struct {
	ID         string            `json:"id"`
	Name       string            `json:"name" doc:"The display name, or else the object's name."`
	ObjectName string            `json:"objectName" doc:"The WebhookEndpoint's name."`
	ManagedBy  string            `json:"managedBy" enum:"rest,kubernetes" doc:"On one that is managed in Kubernetes, REST changes only active."`
	URL        string            `json:"url"`
	Events     []string          `json:"events" nullable:"false"`
	Tenant     *string           `json:"tenant"`
	ExternalID *string           `json:"externalId"`
	Metadata   map[string]string `json:"metadata"`
	CreatedAt  string            `json:"createdAt" format:"date-time"`

	Active         bool               `json:"active"`
	Health         service.Health     `json:"health" enum:"disabled,not_ready,failing,paused,healthy" doc:"The first of these that applies."`
	Ready          bool               `json:"ready" doc:"False while it is disabled, or waits for a repair."`
	Problem        *string            `json:"problem" doc:"Why it is not ready."`
	Diagnosis      *endpointDiagnosis `json:"diagnosis" doc:"Null while it is healthy."`
	Warnings       []string           `json:"warnings" nullable:"false" doc:"What is legal but probably a mistake."`
	Degraded       bool               `json:"degraded" doc:"True from 60% of the auto-disable threshold."`
	FailureCount   int                `json:"failureCount"`
	FailingSince   *string            `json:"failingSince" format:"date-time" doc:"The first failure of the current run. It is kept while the endpoint is disabled."`
	LastFailure    *endpointFailure   `json:"lastFailure" doc:"It is kept after a success."`
	DisabledAt     *string            `json:"disabledAt" format:"date-time"`
	DisabledReason *string            `json:"disabledReason" enum:"TooManyFailures,Manual,Gone"`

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
	PublicKey      *string                  `json:"publicKey" doc:"What receivers of an Ed25519 endpoint verify with."`

	HeaderNames    []string        `json:"headerNames" nullable:"false"`
	OAuth2         *endpointOAuth2 `json:"oauth2"`
	TLS            *endpointTLS    `json:"tls"`
	HasCredentials bool            `json:"hasCredentials" doc:"Whether it has a broker's."`
}

type endpointDiagnosis struct {
	Code     diagnosis.Code `json:"code" doc:"Stable, for translating. A later release may add codes."`
	Cause    string         `json:"cause"`
	NextStep string         `json:"nextStep"`
}

type endpointFailure struct {
	At             string  `json:"at" format:"date-time"`
	ResponseStatus *int    `json:"responseStatus"`
	Error          *string `json:"error"`
}

type endpointOAuth2 struct {
	TokenURL *string           `json:"tokenURL" doc:"Null for a tenant if it was set in Kubernetes."`
	ClientID *string           `json:"clientID" doc:"Null if it was set in Kubernetes."`
	Scopes   []string          `json:"scopes" nullable:"false"`
	Params   map[string]string `json:"params"`
}

type endpointTLS struct {
	HasCA          bool `json:"hasCa"`
	HasCertificate bool `json:"hasCertificate"`
	SystemRoots    bool `json:"systemRoots"`
}

func orEmptyMap(pairs map[string]string) map[string]string {
	if pairs == nil {
		return map[string]string{}
	}
	return pairs
}

func endpointOf(e *service.Endpoint) Endpoint {
	spec, problem := &e.Object.Spec, e.Problem()
	out := Endpoint{
		ID: e.ID, Name: cmp.Or(spec.DisplayName, e.Name), ObjectName: e.Name, ManagedBy: "kubernetes", URL: e.URL, Events: e.Events,
		Tenant: orNull(e.Tenant), ExternalID: orNull(spec.ExternalID), Metadata: orEmptyMap(spec.Metadata), CreatedAt: stamp(e.Object.CreationTimestamp.Time),

		Active: e.InactiveSince.IsZero(), Health: e.Health(), Ready: problem == "", Problem: orNull(problem), Warnings: e.Warnings(),
		Degraded: e.Degraded(), FailureCount: e.FailureCount, FailingSince: orNull(stamp(e.FailingSince)),
		DisabledAt: orNull(stamp(e.InactiveSince)), DisabledReason: orNull(string(e.InactiveReason)),

		Paused: spec.Paused, Ordered: spec.Ordered, Filter: orNull(spec.Filter), RateLimit: spec.RateLimit, Timeout: spec.Timeout,
		Retry: spec.Retry, AutoDisable: spec.AutoDisable, MaxConcurrency: spec.MaxConcurrency, Signatures: spec.Signatures,
		SigningKeyType: cmp.Or(spec.SigningKeyType, entregav1.SigningKeyHMAC), PublicKey: orNull(e.PublicKey()), HeaderNames: e.HeaderNames(),
		Transform: spec.Transform, Batch: spec.Batch, HasCredentials: spec.CredentialsSecretName != "",
	}
	if e.ManagedByREST() {
		out.ManagedBy = "rest"
	}
	if d := e.Diagnosis(); d != nil {
		out.Diagnosis = new(endpointDiagnosis(*d))
	}
	if last := e.LastFailure; !last.At.IsZero() {
		out.LastFailure = &endpointFailure{At: stamp(last.At), ResponseStatus: orNull(last.ResponseStatus), Error: orNull(last.Error)}
	}
	if grant := e.OAuth2(); grant != nil {
		out.OAuth2 = &endpointOAuth2{
			TokenURL: orNull(grant.TokenURL), ClientID: orNull(grant.ClientID), Scopes: orEmpty(grant.Scopes), Params: orEmptyMap(grant.Params),
		}
	}
	if pem := e.Credentials.TLS; spec.TLS != nil {
		out.TLS = &endpointTLS{HasCA: pem.CA != "", HasCertificate: pem.Certificate != "", SystemRoots: spec.TLS.SystemRoots}
	}
	return out
}

// TransformSchema implements huma.SchemaTransformer. Every object that a reply names may be null.
func (Endpoint) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	for name, property := range s.Properties {
		if property.Ref != "" || property.Nullable {
			s.Properties[name] = nullable(property)
		}
	}
	return s
}

// TransformSchema implements huma.SchemaTransformer.
func (endpointDiagnosis) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	code := s.Properties["code"]
	for _, value := range diagnosis.Codes() {
		code.Enum = append(code.Enum, string(value))
	}
	return s
}

// nullable also covers what huma's tag does not: references and enums.
func nullable(s *huma.Schema) *huma.Schema {
	if s.Ref != "" {
		return &huma.Schema{Description: s.Description, AnyOf: []*huma.Schema{{Ref: s.Ref}, {Type: "null"}}}
	}
	if s.Nullable = true; s.Enum != nil {
		s.Enum = append(s.Enum, nil)
	}
	return s
}
