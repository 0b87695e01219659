package service

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/transform"
)

// Settings are what both a create and a patch may set, under REST's keys. A field with the name and type
// of one in the spec is copied there, so adding one here is all that a new spec field needs.
type Settings struct {
	Name   string   `json:"name,omitempty" maxLength:"200"`
	URL    string   `json:"url,omitempty" maxLength:"2048" doc:"user:password@ becomes an Authorization header, or the credentials of a broker."`
	Events []string `json:"events,omitempty" doc:"Exact names, prefix.* or *. The default is *."`

	ExternalID     string                   `json:"externalId,omitempty" maxLength:"200" doc:"Your own id, unique within the tenant."`
	Metadata       map[string]string        `json:"metadata,omitempty" maxProperties:"20" doc:"Your own pairs. The tenant sees them too."`
	Paused         bool                     `json:"paused,omitempty" doc:"Deliveries wait, using no attempts."`
	Ordered        bool                     `json:"ordered,omitempty" doc:"One delivery at a time, in commit order."`
	Filter         string                   `json:"filter,omitempty" maxLength:"4096" doc:"CEL over payload, field and tenant."`
	RateLimit      *entregav1.RateLimit     `json:"rateLimit,omitempty" doc:"A tenant cannot go above the installation's."`
	Timeout        *metav1.Duration         `json:"timeout,omitempty" doc:"From 10ms to 5m. Not for a tenant."`
	Retry          *entregav1.Retry         `json:"retry,omitempty" doc:"Not for a tenant."`
	AutoDisable    *entregav1.AutoDisable   `json:"autoDisable,omitempty" doc:"Not for a tenant."`
	MaxConcurrency *int32                   `json:"maxConcurrency,omitempty" doc:"Not for a tenant."`
	Signatures     []entregav1.Signature    `json:"signatures,omitzero" doc:"Up to four more signature headers. [] turns off the installation's."`
	SigningKeyType entregav1.SigningKeyType `json:"signingKeyType,omitempty" enum:"HMAC,Ed25519" doc:"It cannot be changed."`
	Transform      *entregav1.Transform     `json:"transform,omitempty" doc:"Reshapes each request: a preset, or CEL over payload, field, tenant, id and createdAt."`
	Batch          *entregav1.Batch         `json:"batch,omitempty" doc:"Sends several events in one request. {} has the defaults."`

	Headers     map[string]string  `json:"headers,omitempty" maxProperties:"32" doc:"Extra request headers, replaced whole. No reply has their values."`
	OAuth2      *OAuth2            `json:"oauth2,omitempty" doc:"A client-credentials grant, replaced whole."`
	TLS         *TLS               `json:"tls,omitempty" doc:"A private authority, a client certificate or both, replaced whole."`
	Credentials *BrokerCredentials `json:"credentials,omitempty" doc:"A broker's, replaced whole. No reply has them."`
}

// providerKeys are those that a tenant cannot set.
var providerKeys = []string{"timeout", "retry", "autoDisable", "maxConcurrency"}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// givenKeys returns the keys that have a value.
func (s *Settings) givenKeys() (keys []string) {
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		if !value.IsZero() {
			keys = append(keys, keyOf(field))
		}
	}
	return keys
}

// copyTo sets the spec's fields that have one of the keys, and the same name and type.
func (s *Settings) copyTo(spec *entregav1.WebhookEndpointSpec, keys []string) {
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		target := reflect.ValueOf(spec).Elem().FieldByName(field.Name)
		if slices.Contains(keys, keyOf(field)) && target.IsValid() && target.Type() == field.Type {
			target.Set(value)
		}
	}
}

func invalid(format string, args ...any) error {
	return webhook.Errorf(webhook.Invalid, format, args...)
}

func forbidden(format string, args ...any) error {
	return webhook.Errorf(webhook.Forbidden, format, args...)
}

// setSpec applies the keys that need no Secret. It checks only what the API server cannot.
func (r *Request) setSpec(ctx context.Context, spec *entregav1.WebhookEndpointSpec, s *Settings, keys []string) error {
	given := func(key string) bool { return slices.Contains(keys, key) }
	if s.copyTo(spec, keys); given("name") {
		spec.DisplayName = s.Name
	}
	if given("events") {
		if len(s.Events) == 0 {
			return invalid(`events: must name at least one event; "*" means all`)
		}
		for i, pattern := range s.Events {
			if fault := textFault(pattern, maxNameChars); fault != "" {
				return invalid("events[%d]: %s", i, fault)
			}
		}
	}
	if given("filter") && s.Filter != "" {
		err := r.inTurn(ctx, spec.Tenant, func() error {
			if _, err := expr.NewCompiler(ctx).Filter(s.Filter); err != nil {
				return invalid("filter: %s", webhook.Excerpt(err.Error()))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if spec.Transform != nil && (given("transform") || given("batch")) {
		err := r.inTurn(ctx, spec.Tenant, func() error {
			if _, err := transform.CompileContext(ctx, spec.Transform, spec.Batch != nil); err != nil {
				return invalid("%s", webhook.Excerpt(err.Error()))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if given("signatures") {
		if err := endpoint.CheckSignatures(s.Signatures); err != nil {
			return invalid("%s", err)
		}
	}
	if given("url") {
		return r.checkDestination("url", s.URL, spec.Tenant)
	}
	return nil
}

// inTurn runs work on the expressions of a tenant's endpoint. The turn is that tenant's, whoever's key asks.
func (r *Request) inTurn(ctx context.Context, tenant string, work func() error) error {
	owner := r.caller.Owner()
	owner.Tenant = tenant
	return r.s.expressions.run(ctx, owner, work)
}

// keepKeyType lets a patch repeat the key type, whether or not the spec spells out the default.
func keepKeyType(before, after *entregav1.WebhookEndpointSpec) error {
	if cmp.Or(before.SigningKeyType, entregav1.SigningKeyHMAC) != cmp.Or(after.SigningKeyType, entregav1.SigningKeyHMAC) {
		return invalid("signingKeyType: cannot be changed; create another endpoint")
	}
	after.SigningKeyType = before.SigningKeyType
	return nil
}

// checkTenantLimits judges the keys whose values a request changes.
func (r *Request) checkTenantLimits(spec *entregav1.WebhookEndpointSpec, changed []string) error {
	if !r.isTenant() {
		return nil
	}
	for _, key := range changed {
		if slices.Contains(providerKeys, key) {
			return forbidden("%s: only the provider can set this", key)
		}
	}
	most := r.s.registry.Defaults().RateLimit
	if slices.Contains(changed, "rateLimit") && most != nil && spec.RateLimit != nil && spec.RateLimit.PerSecond > most.PerSecond {
		return forbidden("rateLimit: only the provider can set more than %d a second", most.PerSecond)
	}
	return nil
}
