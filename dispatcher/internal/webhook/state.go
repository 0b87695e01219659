package webhook

import (
	"net/http"
	"time"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

// DisabledReason is why an activation ended.
type DisabledReason string

// The values of status.disabledReason.
const (
	TooManyFailures DisabledReason = "TooManyFailures"
	Manual          DisabledReason = "Manual"
	ReceiverGone    DisabledReason = "Gone"
)

// Failure is the latest failed attempt that moved the counter.
type Failure struct {
	At             time.Time
	ResponseStatus int
	Error          string
}

// EndpointState is what the store knows of an endpoint: the exact counter, and whether its
// activation has ended. Unlike an EndpointLifecycle it is never stale.
type EndpointState struct {
	EndpointLifecycle
	Slowdown

	FailureCount int
	// FailingSince is when the current run of failures began.
	FailingSince time.Time
	LastFailure  Failure
	// ExpressionFailure may be of an expression that the endpoint has had before; see its method Under.
	ExpressionFailure ExpressionFailure
	// Nothing waiting at or below position Cutoff is ever sent; it fails with CutoffError.
	Cutoff      int64
	CutoffError string
}

// Refusal is the error of a delivery made now, or empty while the endpoint is active.
func (v *EndpointLifecycle) Refusal() string {
	switch {
	case v.Deleted:
		return MessageDeleted
	case !v.DisabledAt.IsZero():
		return MessageInactive
	default:
		return ""
	}
}

// SameActivation reports whether both describe one activation of one object.
func (v *EndpointLifecycle) SameActivation(other *EndpointLifecycle) bool {
	return v.UID == other.UID && v.Activation.Equal(other.Activation)
}

// Observe takes from v only what is true however stale v is: that a later activation
// exists, or that the current one has ended. head is the namespace's latest position.
// It returns the fields of the operational events to publish.
func (s *EndpointState) Observe(v *EndpointLifecycle, head int64) []string {
	later := v.Activation.After(s.Activation)
	if v.UID != s.UID {
		// An object that the operator has not seen yet has no activation to compare with.
		later = s.UID == "" || s.Deleted || later && !s.Activation.IsZero()
	}
	if later {
		return s.Adopt(v, head)
	}
	if v.UID != s.UID || (!v.Deleted && !s.SameActivation(v)) {
		return nil
	}
	return s.end(v, head)
}

// Adopt restarts the count under v's activation, even an earlier one. Outside Observe v
// must come from a live read.
func (s *EndpointState) Adopt(v *EndpointLifecycle, head int64) []string {
	var fields []string
	if s.UID == v.UID && s.Refusal() == MessageInactive {
		fields = append(fields, FieldReactivated)
	}
	if s.Deleted && s.UID != v.UID {
		// An endpoint that is made again has its own successes to earn. One that is restored was never deleted.
		s.Slowdown = Slowdown{}
	}
	s.stopSlowing()
	s.UID, s.Activation = v.UID, v.Activation
	s.DisabledAt, s.DisabledReason, s.Deleted = time.Time{}, "", false
	s.FailureCount, s.FailingSince = 0, time.Time{}
	s.ExpressionFailure = ExpressionFailure{}
	return append(fields, s.end(v, head)...)
}

func (s *EndpointState) end(v *EndpointLifecycle, head int64) []string {
	switch {
	case v.Deleted && !s.Deleted:
		s.Deleted, s.Cutoff, s.CutoffError = true, head, MessageDeleted
		s.stopSlowing()
	case !v.DisabledAt.IsZero() && s.Refusal() == "":
		s.disable(v.DisabledAt, v.DisabledReason, head)
		return []string{FieldDisabled}
	}
	return nil
}

func (s *EndpointState) disable(at time.Time, reason DisabledReason, head int64) {
	s.DisabledAt, s.DisabledReason = at, reason
	s.Cutoff, s.CutoffError = head, MessageInactive
	s.stopSlowing()
}

// Count applies an attempt begun under the given activation to the counter, and slows or disables the
// endpoint if the policy says so. It returns the fields of the operational events to publish.
func (s *EndpointState) Count(a Attempt, activation time.Time, p *endpoint.Policy, head int64) []string {
	if a.Succeeded() {
		s.countSuccess()
	}
	if s.Refusal() != "" || !activation.Equal(s.Activation) {
		return nil
	}
	var fields []string
	if a.Succeeded() {
		if p.WarnAfter > 0 && s.FailureCount >= p.WarnAfter {
			fields = append(fields, FieldHealthy)
		}
		s.FailureCount, s.FailingSince = 0, time.Time{}
		s.ExpressionFailure = ExpressionFailure{}
		s.stopSlowing()
		return fields
	}
	now, gone := a.EndedAt(), p.OnGone && a.ResponseStatus == http.StatusGone
	if s.IsSlowed(p) && a.Probe == 0 && !gone {
		// The attempt was in flight when slowing down began.
		return nil
	}
	s.followClock(now)
	s.FailureCount++
	if s.FailureCount == 1 {
		s.FailingSince = now
	}
	s.LastFailure = Failure{At: now, ResponseStatus: a.ResponseStatus, Error: a.Error}

	if s.FailureCount == p.WarnAfter {
		fields = append(fields, FieldDegraded)
	}
	// Concurrent attempts are counted in commit order, so now may precede FailingSince.
	lasted := max(now.Sub(s.FailingSince), 0)
	switch {
	case gone:
		s.disable(now, ReceiverGone, head)
	case p.AfterFailures > 0 && s.FailureCount >= p.AfterFailures && lasted >= s.leastOutage(p):
		s.disable(now, TooManyFailures, head)
	default:
		s.startGap(&a, p)
		return fields
	}
	return append(fields, FieldDisabled)
}
