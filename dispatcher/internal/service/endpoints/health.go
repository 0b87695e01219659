package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
)

// Health is an endpoint's state in a word.
type Health string

// The states, of which the first that applies counts.
const (
	Disabled Health = "disabled"
	NotReady Health = "not_ready"
	Failing  Health = "failing"
	Paused   Health = "paused"
	Healthy  Health = "healthy"
	// Unhealthy is no state, but selects the first three.
	Unhealthy Health = "unhealthy"
)

// selects counts an endpoint that was paused while failing as both.
func (h Health) selects(e *Endpoint) bool {
	state := e.Health()
	return h == "" || h == state || h == Unhealthy && state != Paused && state != Healthy || h == Paused && state == Failing && e.Object.Spec.Paused
}

// Health sums up the endpoint's state.
func (e *Endpoint) Health() Health {
	switch {
	case !e.InactiveSince.IsZero():
		return Disabled
	case e.Credentials.Secret == "" || e.FilterError() != nil || e.Activation.IsZero():
		return NotReady
	case e.FailureCount > 0:
		return Failing
	case e.Object.Spec.Paused:
		return Paused
	default:
		return Healthy
	}
}

// Degraded is true from 60% of the auto-disable threshold.
func (e *Endpoint) Degraded() bool {
	return e.Policy.WarnAfter > 0 && e.FailureCount >= e.Policy.WarnAfter
}

// Problem says why the endpoint is not ready. It is empty if it is.
func (e *Endpoint) Problem() string {
	switch health := e.Health(); {
	case health == NotReady && e.reader == diagnosis.Tenant:
		return forTenant(cmp.Or(fault(e.Entry), e.Blocked))
	case health == NotReady:
		return cmp.Or(fault(e.Entry), e.Blocked)
	case health != Disabled:
		return ""
	case e.InactiveReason == webhook.TooManyFailures:
		return fmt.Sprintf("The endpoint was disabled after %d failed attempts in a row.", e.FailureCount)
	case e.InactiveReason == webhook.ReceiverGone:
		return "The endpoint was disabled because the receiver answered 410 Gone."
	default:
		return "The endpoint was disabled by hand."
	}
}

// Diagnosis returns the endpoint's trouble and the next step, or nil if it is Healthy.
func (e *Endpoint) Diagnosis() *diagnosis.Diagnosis {
	failure := func(then string) *diagnosis.Diagnosis {
		d := diagnosis.OfFailure(webhook.Cause(e.LastFailure.Error, e.LastFailure.ResponseStatus), e.reader)
		d.NextStep += " " + then + "."
		return &d
	}
	switch health := e.Health(); {
	case health == Disabled && e.InactiveReason == webhook.Manual:
		return &diagnosis.Diagnosis{Code: diagnosis.Disabled, Cause: e.Problem(), NextStep: diagnosis.Reactivate + "."}
	case health == Disabled:
		return failure(diagnosis.ThenReactivate)
	case health == NotReady && e.SecretLost():
		return &diagnosis.Diagnosis{Code: diagnosis.SecretLost, Cause: e.Problem(), NextStep: diagnosis.RepairLostSecret(e.reader)}
	case health == NotReady && e.reader == diagnosis.Tenant:
		return &diagnosis.Diagnosis{Code: diagnosis.NotReady, Cause: e.Problem(), NextStep: "Tell the provider. Deliveries wait until it is repaired."}
	case health == NotReady:
		return &diagnosis.Diagnosis{Code: diagnosis.NotReady, Cause: e.Problem(), NextStep: "Repair it. Deliveries wait until then."}
	case health == Failing:
		return failure(diagnosis.ThenTest)
	case health == Paused:
		return &diagnosis.Diagnosis{Code: diagnosis.Paused, Cause: "The endpoint is paused.", NextStep: "To let the waiting deliveries go, lift the pause."}
	default:
		return nil
	}
}

// Warnings returns the status's, under REST's keys. A tenant gets none that names a Secret.
func (e *Endpoint) Warnings() []string {
	warnings := []string{}
	for _, warning := range e.Object.Status.Warnings {
		if e.reader != diagnosis.Tenant || forTenant(warning) == warning {
			warnings = append(warnings, strings.TrimPrefix(warning, "spec."))
		}
	}
	return warnings
}

// HeaderNames returns the names of the extra request headers, in order.
func (e *Endpoint) HeaderNames() []string {
	return append([]string{}, slices.Sorted(maps.Keys(e.Credentials.Headers))...)
}

// OAuth2 returns the grant without its secret, or nil. Of one that was set in Kubernetes it shows
// nothing from the Secret, and to a tenant nothing at all.
func (e *Endpoint) OAuth2() *OAuth2 {
	spec := e.Object.Spec.OAuth2
	if spec == nil {
		return nil
	}
	shown := &OAuth2{TokenURL: spec.TokenURL, Scopes: spec.Scopes, Params: spec.Params}
	switch own := slices.Contains(credentialSecretNames(e.Object), spec.SecretName); {
	case own && e.Credentials.OAuth2 != nil:
		shown.ClientID = e.Credentials.OAuth2.ClientID
	case !own && e.reader == diagnosis.Tenant:
		return &OAuth2{}
	}
	return shown
}

// ManagedByREST is true if REST made the endpoint, and so may change and delete it.
func (e *Endpoint) ManagedByREST() bool { return madeByREST(e.Entry) }

// PublicKey is empty unless the endpoint signs with Ed25519. The status may still show the key before a rotation.
func (e *Endpoint) PublicKey() string {
	if !endpoint.IsEd25519(&e.Object.Spec) {
		return ""
	}
	return endpoint.PublicKey(e.Credentials.Secret)
}
