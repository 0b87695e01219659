// Package history answers what has happened: events, deliveries, attempts, audit lines and counts. It also
// retries, cancels, redelivers and recovers.
package history

import (
	"context"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/redact"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/expressions"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Records is the part of the store that finds events, deliveries and attempts.
type Records interface {
	check.Events
	Event(ctx context.Context, scope webhook.Scope, id string) (webhook.Event, error)
	AwaitEvent(ctx context.Context, scope webhook.Scope, cursor string) (bool, error)
	DeliveryIDs(ctx context.Context, scope webhook.Scope, eventID string, endpointIDs []string) (map[string][]string, error)
	Delivery(ctx context.Context, scope webhook.Scope, id string) (webhook.Delivery, []webhook.Attempt, error)
	Deliveries(ctx context.Context, q DeliveryQuery) (store.Page[webhook.Delivery], error)
	Attempts(ctx context.Context, q AttemptQuery) (store.Page[webhook.Delivery], error)
}

// Audit is the part of the store that reads the audit trail.
type Audit interface {
	AuditLines(ctx context.Context, q AuditQuery) (store.Page[webhook.AuditLine], error)
	Rewind(ctx context.Context, scope webhook.Scope, to time.Time, rewinds []*webhook.Rewind) error
}

// Meter is the part of the store that counts traffic.
type Meter interface {
	Usage(ctx context.Context, q UsageQuery) (store.Page[Bucket], error)
	Traffic(ctx context.Context, q UsageQuery) ([]Bucket, error)
}

// States is the part of the store that has endpoints' counters and backlogs.
type States interface {
	ScopeBacklog(ctx context.Context, scope webhook.Scope) (Backlog, error)
	EndpointBacklog(ctx context.Context, endpointID string) (Backlog, error)
	EachFailingEndpoint(ctx context.Context, scope webhook.Scope, visit func(*webhook.EndpointState)) error
	EndpointStatesByID(ctx context.Context, ids []string) (map[string]webhook.EndpointState, error)
}

// Copier is the part of the store that makes new deliveries of old events.
type Copier interface {
	RedeliverOnce(ctx context.Context, scope webhook.Scope, id, key string, v webhook.EndpointLifecycle) (webhook.Delivery, error)
	Redelivered(ctx context.Context, scope webhook.Scope, original *webhook.Delivery, key string) (webhook.Delivery, bool, error)
	Recover(ctx context.Context, r queue.Recovery) (queue.RecoveryResult, error)
	RecoveryProgress(ctx context.Context, ep *webhook.Endpoint, id string) (queue.RecoveryProgress, error)
	Missed(ctx context.Context, ep *webhook.Endpoint, limit int) (queue.Missed, error)
	Dismiss(ctx context.Context, ep *webhook.Endpoint) (dismissed bool, err error)
}

// Service reads the history, and sends parts of it again. Every exported field is required.
type Service struct {
	Records         Records
	Audit           Audit
	Meter           Meter
	States          States
	Copier          Copier
	Rescheduler     Rescheduler
	Rates           *auth.Limiter
	Directory       *directory.Directory
	Endpoints       *endpoints.Service
	Trail           trail.Trail
	Expressions     *expressions.Limiter
	Waited          fair.Observer
	Clock           clock.Clock
	MaxPayloadBytes int

	waits        waits
	successMarks successMarks
}

type (
	// Period bounds a time of creation.
	Period = store.Period
	// EventQuery selects events. Its Scope counts only for a caller who sees every namespace.
	EventQuery = historystore.EventQuery
	// DeliveryQuery selects deliveries. Its Scope counts only for a caller who sees every namespace.
	DeliveryQuery = historystore.DeliveryQuery
	// AttemptQuery follows the attempts of the caller's namespace.
	AttemptQuery = historystore.AttemptQuery
)

const (
	// maxAttemptBytes is a record with the longest response.
	maxAttemptBytes = admission.RowBytes + 4*webhook.MaxResponseChars
	// payloadReserve is set aside before a read. A larger payload is charged once its size is known.
	payloadReserve = 1 << 20
	// minDeliveryPart lets a page of REST's default size take one query.
	minDeliveryPart = 50
)

// EventBytes is about the memory that an event takes.
func EventBytes(e *webhook.Event) int {
	return admission.RowBytes + len(e.Payload) + webhook.TagBytes(e.Tags)
}

// DeliveryBytes is about the memory that a delivery takes.
func DeliveryBytes(d *webhook.Delivery) int {
	return admission.RowBytes + len(d.Last.ResponseBody) + len(d.Error)
}

// scopeOf returns the scope of a read, which is the caller's own, or the one that it asks for if it sees every namespace.
func scopeOf(r *admission.Request, asked webhook.Scope) webhook.Scope {
	if r.Caller.Scope.Namespace == "" {
		return asked
	}
	return r.Caller.Scope
}

// checkPeriod refuses bounds that are the wrong way round.
func checkPeriod(p Period) error {
	if !p.Until.IsZero() && p.Until.Before(p.Since) {
		return check.Invalid("until: is before since")
	}
	return nil
}

func checkList(r *admission.Request, p Period) error {
	if err := r.Caller.Require(auth.Read); err != nil {
		return err
	}
	return checkPeriod(p)
}

// beginRead sets memory aside for one record.
func beginRead(ctx context.Context, r *admission.Request, reserve int) error {
	if err := r.Caller.Require(auth.Read); err != nil {
		return err
	}
	return r.Memory.HoldForReply(ctx, reserve)
}

// Delivery returns one delivery with its attempts. in counts only for a caller who sees every namespace.
func (s *Service) Delivery(ctx context.Context, r *admission.Request, in webhook.Scope, id string) (webhook.Delivery, []webhook.Attempt, error) {
	if err := beginRead(ctx, r, 8*maxAttemptBytes); err != nil {
		return webhook.Delivery{}, nil, err
	}
	d, attempts, err := s.Records.Delivery(ctx, scopeOf(r, in), id)
	if err != nil {
		return d, nil, err
	}
	s.prepareDelivery(r, &d)
	bytes := DeliveryBytes(&d)
	for i := range attempts {
		bytes += admission.RowBytes + len(attempts[i].ResponseBody) + len(attempts[i].ResponseHeaders) + len(attempts[i].URL)
		attempts[i].Error = r.RedactForCaller(attempts[i].Error)
		attempts[i].ResponseBody = s.redactResponse(d.EndpointID, attempts[i].ResponseBody)
	}
	return d, attempts, r.Memory.HoldForReply(ctx, 2*bytes)
}

func planDeliveries(wanted, partBytes int) (rows, bytes int) {
	rows = min(wanted, max(partBytes/(4*admission.RowBytes), minDeliveryPart))
	return rows, rows * maxAttemptBytes
}

// Deliveries emits a page of deliveries. The query's Field may be a pattern.
func (s *Service) Deliveries(ctx context.Context, r *admission.Request, q DeliveryQuery, emit admission.Emit[webhook.Delivery]) (_ admission.PageEnd, err error) {
	if err := checkList(r, q.Period); err != nil {
		return admission.PageEnd{}, err
	}
	if q.Field, q.FieldPattern, err = parseFieldFilter(q.Field); err != nil {
		return admission.PageEnd{}, err
	}
	q.Scope = scopeOf(r, q.Scope)
	return admission.Pager[webhook.Delivery]{
		Limit: q.Limit, Cursor: q.Cursor, Size: DeliveryBytes, Plan: planDeliveries,
		Read: func(cursor string, rows, _ int) (store.Page[webhook.Delivery], error) {
			q.Cursor, q.Limit = cursor, rows
			part, err := s.Records.Deliveries(ctx, q)
			for i := range part.Items {
				s.prepareDelivery(r, &part.Items[i])
			}
			return part, err
		},
	}.Stream(ctx, r, emit)
}

// Attempts emits a page of the attempts recorded after the cursor, each as its delivery with the attempt in Last.
func (s *Service) Attempts(ctx context.Context, r *admission.Request, q AttemptQuery, emit admission.Emit[webhook.Delivery]) (admission.PageEnd, error) {
	if err := r.RequireWholeNamespace(auth.Read, "follow attempts"); err != nil {
		return admission.PageEnd{}, err
	}
	q.Namespace = r.Caller.Scope.Namespace
	return admission.Pager[webhook.Delivery]{
		Limit: q.Limit, Cursor: q.Cursor, Size: DeliveryBytes, Plan: planDeliveries,
		Read: func(cursor string, rows, _ int) (store.Page[webhook.Delivery], error) {
			q.Cursor, q.Limit = cursor, rows
			part, err := s.Records.Attempts(ctx, q)
			for i := range part.Items {
				d := &part.Items[i]
				d.Last.ResponseBody = s.redactResponse(d.EndpointID, d.Last.ResponseBody)
			}
			return part, err
		},
	}.Stream(ctx, r, emit)
}

// redactResponse hides credentials in an endpoint's stored response. The sender has hidden those that it knew of, but a
// store may hold responses from a release that did not.
func (s *Service) redactResponse(endpointID, body string) string {
	if len(body) < redact.MinBytes {
		return body
	}
	var secrets redact.Secrets
	if e := s.Directory.ByID(endpointID); e != nil {
		secrets = redact.Of(&e.Credentials)
	}
	return secrets.HideStored(body)
}

// prepareDelivery hides credentials in a delivery's response, and rewords its errors for a tenant. One that cannot have
// its first attempt is given the cause, which is not stored, since it ends with the repair.
func (s *Service) prepareDelivery(r *admission.Request, d *webhook.Delivery) {
	if d.Status == webhook.Pending && d.Last.Number == 0 && d.Error == "" {
		if e := s.Directory.ByID(d.EndpointID); e != nil && endpoints.Fault(e) != "" {
			d.Error = admission.NotReadyPrefix + endpoints.Fault(e)
		}
	}
	d.Last.ResponseBody = s.redactResponse(d.EndpointID, d.Last.ResponseBody)
	d.Error, d.Last.Error = r.RedactForCaller(d.Error), r.RedactForCaller(d.Last.Error)
}

// parseFieldFilter tells an exact name, which the store has an index for, from a pattern. It refuses any other use
// of a star, whose empty list would read as "there are none".
func parseFieldFilter(text string) (exact string, pattern webhook.FieldPattern, err error) {
	switch stars := strings.Count(text, "*"); {
	case stars == 0:
		return text, "", nil
	case text == "*" || stars == 1 && strings.HasSuffix(text, ".*"):
		return "", webhook.FieldPattern(text), nil
	default:
		return "", "", check.Invalid("field: must be an exact name, a pattern such as order.*, or *")
	}
}

// AuditQuery selects lines of the caller's audit trail. Its Scope does not count.
type AuditQuery = audit.Query

// auditLineReserve is set aside for each line before a read. A larger one is charged once its size is known.
const auditLineReserve = 8 * admission.RowBytes

// auditLineBytes is about the memory that a line takes.
func auditLineBytes(l *webhook.AuditLine) int {
	bytes := admission.RowBytes + len(l.ActorLabel)
	for key, change := range l.Changes {
		bytes += 64 + len(key) + len(change.From) + len(change.To)
	}
	return bytes
}

// AuditLines emits a page of the audit trail.
func (s *Service) AuditLines(ctx context.Context, r *admission.Request, q AuditQuery, emit admission.Emit[webhook.AuditLine]) (admission.PageEnd, error) {
	if err := checkList(r, q.Period); err != nil {
		return admission.PageEnd{}, err
	}
	q.Scope = r.Caller.Scope
	return admission.Pager[webhook.AuditLine]{
		Limit: q.Limit, Cursor: q.Cursor, Size: auditLineBytes,
		Plan: func(wanted, partBytes int) (int, int) {
			rows := min(wanted, partBytes/auditLineReserve)
			return rows, rows * auditLineReserve
		},
		Read: func(cursor string, rows, _ int) (store.Page[webhook.AuditLine], error) {
			q.Cursor, q.Limit = cursor, rows
			part, err := s.Audit.AuditLines(ctx, q)
			if q.Scope.Tenant != "" {
				for i := range part.Items {
					part.Items[i] = part.Items[i].ForTenant()
				}
			}
			return part, err
		},
	}.Stream(ctx, r, emit)
}
