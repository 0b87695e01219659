package directory

import (
	"sync/atomic"
	"time"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/memo"
)

// Entry is an endpoint as the use cases see it. It is never modified once it is in a Directory.
type Entry struct {
	webhook.Endpoint

	// Arrival orders endpoints as the watch first showed them.
	Arrival int64
	// CreatedUnix is the resource's creation time in seconds.
	CreatedUnix int64
	// StatusWarnings, ReportedFailures and ReportedTrouble are from the status, which may trail the store.
	StatusWarnings   []string
	ReportedFailures int32
	ReportedTrouble  Trouble
	// Held is endpoint.Held of the resource. Deleting is true while a finalizer delays its deletion.
	MadeByREST, Held, Deleting bool

	spec splitSpec
	// filter is nil if the spec has none.
	filter *compiledFilter
}

// Trouble is a way of failing that the counter does not show.
type Trouble uint8

// The kinds of trouble.
const (
	NoTrouble Trouble = iota
	Slowed
	ExpressionFailing
)

// TroubleOf returns the first kind that a status shows.
func TroubleOf(status *entregav1.WebhookEndpointStatus) Trouble {
	switch {
	case status.SlowedSince != nil:
		return Slowed
	case status.ExpressionFailure != nil:
		return ExpressionFailing
	default:
		return NoTrouble
	}
}

type compiledFilter struct {
	*memo.Result[*expr.Filter]

	// costly is set once an evaluation has been cut off.
	costly atomic.Bool
}

// SetFilter gives a new entry its filter, or with nil none. A filter that has proved costly in previous, which may
// be nil, stays so.
func (e *Entry) SetFilter(compiled *memo.Result[*expr.Filter], previous *Entry) {
	if compiled == nil {
		return
	}
	e.filter = &compiledFilter{Result: compiled}
	if previous != nil && previous.UID == e.UID && previous.filter != nil && previous.filter.Result == compiled {
		e.filter = previous.filter
	}
	if compiled.Err == nil {
		e.Filter = compiled.Value
	}
}

// CreatedAt is when the endpoint was created, to the second.
func (e *Entry) CreatedAt() time.Time { return time.Unix(e.CreatedUnix, 0) }

// FilterError says why the endpoint's filter does not compile, or is nil.
func (e *Entry) FilterError() error {
	if e.filter == nil {
		return nil
	}
	return e.filter.Err
}

// SecretLost reports whether deliveries wait because the generated signing Secret is gone or empty.
func (e *Entry) SecretLost() bool { return e.Blocked == endpoint.SecretLostCause }

// Unverified reports whether deliveries wait because the URL has yet to answer a challenge.
func (e *Entry) Unverified() bool { return e.Blocked == endpoint.UnverifiedCause }

// Health is the state that the metrics report. An endpoint that was disabled by hand, or whose URL its tenant has yet
// to verify, counts as paused, since it needs no alert.
func (e *Entry) Health() endpoint.Health {
	switch disabled := !e.DisabledAt.IsZero(); {
	case disabled && e.DisabledReason != webhook.Manual:
		return endpoint.HealthDisabled
	case disabled || e.Unverified() || e.Spec().Paused:
		return endpoint.HealthPaused
	case e.Blocked != "":
		return endpoint.HealthNotReady
	case e.Policy.WarnAfter > 0 && int(e.ReportedFailures) >= e.Policy.WarnAfter:
		return endpoint.HealthDegraded
	case e.ReportedTrouble == Slowed:
		return endpoint.HealthSlowed
	case e.ReportedTrouble == ExpressionFailing:
		return endpoint.HealthExpressionError
	default:
		return endpoint.HealthHealthy
	}
}

// Troubled is true of an endpoint that is not healthy, or whose latest attempt has failed.
func (e *Entry) Troubled() bool {
	return e.Health() != endpoint.HealthHealthy || e.ReportedFailures > 0
}
