package endpoints

import (
	"cmp"
	"context"
	"fmt"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
)

// Health sums up the endpoint's state.
func (e *Endpoint) Health() endpoint.Health {
	switch {
	case !e.InactiveSince.IsZero():
		return endpoint.HealthDisabled
	case e.Credentials.Secret == "" || e.FilterError() != nil || e.Unverified() || e.Activation.IsZero():
		return endpoint.HealthNotReady
	case e.FailureCount > 0 || !e.ExpressionFailure.Since.IsZero():
		return endpoint.HealthFailing
	case e.paused():
		return endpoint.HealthPaused
	default:
		return endpoint.HealthHealthy
	}
}

func (e *Endpoint) paused() bool { return e.Spec().Paused || e.TenantSuspended }

// Is reports whether a filter or a count by health includes the endpoint. One that was paused while failing is both.
func (e *Endpoint) Is(wanted endpoint.Health) bool {
	switch health := e.Health(); wanted {
	case endpoint.HealthUnhealthy:
		return health != endpoint.HealthPaused && health != endpoint.HealthHealthy
	case endpoint.HealthPaused:
		return health == wanted || health == endpoint.HealthFailing && e.paused()
	default:
		return health == wanted
	}
}

// Degraded is true from 60% of the auto-disable threshold.
func (e *Endpoint) Degraded() bool {
	return e.Policy.WarnAfter > 0 && e.FailureCount >= e.Policy.WarnAfter
}

// Problem says why the endpoint is not ready. It is empty if it is.
func (e *Endpoint) Problem() string {
	switch health := e.Health(); {
	case health == endpoint.HealthNotReady && e.reader == diagnosis.Tenant:
		return admission.RedactForTenant(cmp.Or(Fault(e.Entry), e.Blocked))
	case health == endpoint.HealthNotReady:
		return cmp.Or(Fault(e.Entry), e.Blocked)
	case health != endpoint.HealthDisabled:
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
	switch health := e.Health(); {
	case health == endpoint.HealthDisabled && e.InactiveReason == webhook.Manual:
		return &diagnosis.Diagnosis{Code: diagnosis.Disabled, Cause: e.Problem(), NextStep: diagnosis.Reactivate + "."}
	case health == endpoint.HealthDisabled:
		return e.diagnoseAttempt(diagnosis.ThenReactivate)
	case health == endpoint.HealthNotReady && e.Unverified():
		return &diagnosis.Diagnosis{Code: diagnosis.Unverified, Cause: e.Problem(), NextStep: diagnosis.Verify + ". Deliveries wait until then."}
	case health == endpoint.HealthNotReady && e.SecretLost():
		return &diagnosis.Diagnosis{Code: diagnosis.SecretLost, Cause: e.Problem(), NextStep: diagnosis.RepairLostSecret(e.reader)}
	case health == endpoint.HealthNotReady && e.reader == diagnosis.Tenant:
		return &diagnosis.Diagnosis{Code: diagnosis.NotReady, Cause: e.Problem(), NextStep: "Tell the provider. Deliveries wait until it is repaired."}
	case health == endpoint.HealthNotReady:
		return &diagnosis.Diagnosis{Code: diagnosis.NotReady, Cause: e.Problem(), NextStep: "Repair it. Deliveries wait until then."}
	case health == endpoint.HealthFailing:
		return e.diagnoseFailing()
	case health == endpoint.HealthPaused && e.TenantSuspended:
		return new(diagnosis.OfSuspension(e.reader))
	case health == endpoint.HealthPaused:
		return &diagnosis.Diagnosis{Code: diagnosis.Paused, Cause: "The endpoint is paused.", NextStep: "To let the waiting deliveries go, lift the pause."}
	default:
		return nil
	}
}

// diagnoseFailing explains the slowing of an endpoint that is being tried, and otherwise the later of its two kinds of failure.
func (e *Endpoint) diagnoseFailing() *diagnosis.Diagnosis {
	switch expression := e.ExpressionFailure; {
	case !e.NextAttemptAt.IsZero():
		return new(diagnosis.OfSlowing(e.lastCause(), e.reader))
	case !expression.Since.IsZero() && (e.FailureCount == 0 || expression.Since.After(e.LastFailure.At)):
		d := diagnosis.OfFailure(webhook.Cause(expression.Error, 0), e.reader)
		d.Cause, d.NextStep = d.Cause+" "+expression.Error, d.NextStep+" "+diagnosis.ThenResend+"."
		return &d
	default:
		return e.diagnoseAttempt(diagnosis.ThenTest)
	}
}

func (e *Endpoint) diagnoseAttempt(then string) *diagnosis.Diagnosis {
	d := diagnosis.OfFailure(e.lastCause(), e.reader)
	d.NextStep += " " + then + "."
	return &d
}

func (e *Endpoint) lastCause() string {
	return webhook.Cause(e.LastFailure.Error, e.LastFailure.ResponseStatus)
}

// EachTroubled visits, once and in no order, each of a scope's endpoints that is not healthy, and returns how many
// endpoints the scope has. Failures come from the store, since statuses trail it when many endpoints fail at once.
// An endpoint has only what its health depends on. visit must not block or keep it.
func (s *Service) EachTroubled(ctx context.Context, r *admission.Request, scope webhook.Scope, visit func(*Endpoint)) (total int, err error) {
	seen := map[string]bool{}
	consider := func(e *directory.Entry, state *webhook.EndpointState) {
		if e == nil || seen[e.ID] {
			return
		}
		if described := WithState(r, e, state); !described.Is(endpoint.HealthHealthy) {
			seen[e.ID] = true
			visit(&described)
		}
	}
	if err := s.Store.EachFailingEndpoint(ctx, scope, func(state *webhook.EndpointState) { consider(s.Directory.ByID(state.ID), state) }); err != nil {
		return 0, err
	}
	stopped, total := s.mayBeStopped(scope)
	var notFailing webhook.EndpointState
	for _, e := range stopped {
		consider(e, &notFailing)
	}
	// The directory may have lost an endpoint since it was visited.
	return max(total, len(seen)), nil
}

// mayBeStopped returns at least those of a scope's endpoints that are sent nothing, and how many endpoints it has.
func (s *Service) mayBeStopped(scope webhook.Scope) (entries []*directory.Entry, total int) {
	if scope.Tenant != "" {
		entries = s.Directory.OfTenant(scope.Namespace, scope.Tenant)
		return entries, len(entries)
	}
	entries, total = s.Directory.Troubled(scope.Namespace)
	for suspended := range s.Suspensions() {
		if suspended.Namespace == scope.Namespace {
			entries = append(entries, s.Directory.OfTenant(suspended.Namespace, suspended.Tenant)...)
		}
	}
	return entries, total
}
