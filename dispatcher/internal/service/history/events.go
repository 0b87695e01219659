package history

import (
	"context"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// textSearchTime leaves a call the rest of 2 s for its last read and its reply.
	textSearchTime = 1900 * time.Millisecond
	maxTextChars   = 1000
)

// Event returns one event. in counts only for a caller who sees every namespace.
func (s *Service) Event(ctx context.Context, r *admission.Request, in webhook.Scope, id string) (webhook.Event, error) {
	if err := beginRead(ctx, r, min(s.MaxPayloadBytes, payloadReserve)); err != nil {
		return webhook.Event{}, err
	}
	e, err := s.Records.Event(ctx, scopeOf(r, in), id)
	if err != nil {
		return e, err
	}
	hideKey(r, &e)
	s.Trail.RecordPayloadsRead(ctx, &r.Caller, e.Namespace, e.Tenant)
	return e, r.Memory.HoldForReply(ctx, 2*EventBytes(&e))
}

// SeesIdempotencyKeys is false for a tenant, since those keys are the publisher's own.
func SeesIdempotencyKeys(r *admission.Request) bool { return !r.IsTenant() }

func hideKey(r *admission.Request, e *webhook.Event) {
	if !SeesIdempotencyKeys(r) {
		e.IdempotencyKey = ""
	}
}

// checkEventQuery also trims the query's texts, which are often pasted. No stored one has white space around it.
func checkEventQuery(r *admission.Request, q *EventQuery) (err error) {
	if err := checkList(r, q.Period); err != nil {
		return err
	}
	if q.Field, q.FieldPattern, err = parseFieldFilter(q.Field); err != nil {
		return err
	}
	if q.IdempotencyKey != "" && !SeesIdempotencyKeys(r) {
		return check.Forbidden("idempotencyKey: a tenant cannot search by it; use tag or q")
	}
	for _, text := range [...]struct {
		name  string
		value *string
		limit int
	}{{"tag", &q.Tag, check.MaxNameChars}, {"idempotencyKey", &q.IdempotencyKey, check.MaxKeyChars}, {"q", &q.Text, maxTextChars}} {
		if *text.value == "" {
			continue
		}
		*text.value = strings.TrimSpace(*text.value)
		switch {
		case *text.value == "":
			return check.Invalid("%s: is only white space; give a value or leave it out", text.name)
		case !utf8.ValidString(*text.value):
			return check.Invalid("%s: is not UTF-8", text.name)
		case utf8.RuneCountInString(*text.value) > text.limit:
			return check.Invalid("%s: is longer than %d characters", text.name, text.limit)
		}
	}
	return nil
}

// Events emits a page of events. The query's Field may be a pattern. A search of payloads ends within 2 s, with
// whatever it has found.
func (s *Service) Events(ctx context.Context, r *admission.Request, q EventQuery, emit admission.Emit[webhook.Event]) (admission.PageEnd, error) {
	if err := checkEventQuery(r, &q); err != nil {
		return admission.PageEnd{}, err
	}
	q.Scope = scopeOf(r, q.Scope)
	if q.Text != "" {
		q.Deadline = s.Clock.Now().Add(textSearchTime)
	}
	return admission.Pager[webhook.Event]{
		Limit: q.Limit, Cursor: q.Cursor, Size: EventBytes, Deadline: q.Deadline,
		Plan: func(wanted, partBytes int) (int, int) {
			rows := min(wanted, partBytes/admission.RowBytes)
			if q.WithoutPayloads {
				return rows, rows*admission.RowBytes + partBytes
			}
			return rows, rows*admission.RowBytes + partBytes + min(s.MaxPayloadBytes, payloadReserve)
		},
		Read: func(cursor string, rows, partBytes int) (store.Page[webhook.Event], error) {
			q.Cursor, q.Limit, q.MaxBytes = cursor, rows, partBytes
			part, err := s.Records.Events(ctx, q)
			for i := range part.Items {
				hideKey(r, &part.Items[i])
			}
			for namespace, tenants := range tenantsRead(&r.Caller, &q, part.Items) {
				s.Trail.RecordPayloadsRead(ctx, &r.Caller, namespace, tenants...)
			}
			return part, err
		},
	}.Stream(ctx, r, emit)
}

// tenantsRead returns, by namespace, the tenants of whose payloads some events tell. A search tells of those that it finds.
func tenantsRead(by *auth.Principal, q *EventQuery, events []webhook.Event) map[string][]string {
	if len(events) == 0 || q.WithoutPayloads && q.Text == "" {
		return nil
	}
	// A program that follows the whole feed would otherwise add a line for every tenant, every hour.
	isProgram := by.Kind == auth.APIKey || by.Kind == auth.ServiceAccount
	if isProgram && q.Ascending && q.Tenant+q.Tag+q.Text+q.IdempotencyKey+q.EndpointID == "" {
		return map[string][]string{q.Scope.Namespace: {""}}
	}
	tenants := map[string][]string{}
	for i := range events {
		tenants[events[i].Namespace] = append(tenants[events[i].Namespace], events[i].Tenant)
	}
	return tenants
}

const (
	// MaxWait is the longest that a call may wait for an event.
	MaxWait = 25 * time.Second
	// maxWaits leaves half of a listener's connections for other requests.
	maxWaits       = 1024
	maxTenantWaits = 32
	// A call whose filters keep turning new events down pauses ever longer before it looks again.
	minWaitPause, maxWaitPause = 10 * time.Millisecond, 500 * time.Millisecond
)

// waits counts the calls that wait for an event. Its zero value is ready for use.
type waits struct {
	mu      sync.Mutex
	shares  *fair.Shares
	cancels map[*admission.Request]context.CancelFunc
	ended   bool
}

// begin counts a waiting call, or refuses it if its caller's share is in use. cancel is called at shutdown.
func (w *waits) begin(r *admission.Request, cancel context.CancelFunc) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shares == nil {
		w.shares, w.cancels = fair.NewShares(maxWaits), map[*admission.Request]context.CancelFunc{}
	}
	owner := r.Caller.Owner()
	switch {
	case owner.Tenant != "" && w.shares.Held(owner)[1] >= maxTenantWaits:
		return webhook.Errorf(webhook.RateLimited, "wait: a tenant may have %d calls waiting at once", maxTenantWaits)
	case !w.shares.Admits(owner, 1):
		return webhook.Errorf(webhook.Unavailable, "wait: this caller's share of the %d calls that may wait at once is in use", maxWaits)
	case w.ended:
		cancel()
	}
	w.shares.Take(owner, 1)
	w.cancels[r] = cancel
	return nil
}

func (w *waits) end(r *admission.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shares.Give(r.Caller.Owner(), 1)
	delete(w.cancels, r)
}

// EndWaits answers the calls that wait for an event, and lets no later one wait.
func (s *Service) EndWaits() {
	s.waits.mu.Lock()
	defer s.waits.mu.Unlock()
	s.waits.ended = true
	for _, cancel := range s.waits.cancels {
		cancel()
	}
}

// Wait is how a call waits for events.
type Wait struct {
	// Timeout is at most MaxWait.
	Timeout time.Duration
	// Authenticate is asked before the feed is read again, since a key may be revoked while its call waits.
	Authenticate func() error
}

// AwaitEvents is Events for the feed, but waits at its end until there is an event to emit.
func (s *Service) AwaitEvents(ctx context.Context, r *admission.Request, q EventQuery, wait Wait, emit admission.Emit[webhook.Event]) (admission.PageEnd, error) {
	if !q.Ascending {
		return admission.PageEnd{}, check.Invalid("wait: needs order=asc")
	}
	waiting, cancel := context.WithTimeout(ctx, wait.Timeout)
	defer cancel()
	emitted := false
	read := func() (admission.PageEnd, error) {
		return s.Events(ctx, r, q, func(events []webhook.Event) error {
			emitted = true
			return emit(events)
		})
	}
	end, err := read()
	if err != nil || emitted || end.HasMore {
		return end, err
	}
	if err := s.waits.begin(r, cancel); err != nil {
		s.Waited("waiting_calls", r.Caller.Owner(), 0, false)
		return admission.PageEnd{}, err
	}
	defer s.waits.end(r)
	for pause := minWaitPause; ; pause = min(2*pause, maxWaitPause) {
		// maxWaits bounds what a waiting call still holds, so that it takes no memory from those who publish.
		r.Memory.Idle()
		q.Cursor = end.NextCursor
		if woken, err := s.Records.AwaitEvent(waiting, scopeOf(r, q.Scope), q.Cursor); !woken {
			return end, err
		}
		if err := wait.Authenticate(); err != nil {
			return admission.PageEnd{}, err
		}
		if end, err = read(); err != nil || emitted || end.HasMore {
			return end, err
		}
		select {
		case <-waiting.Done():
			return end, nil
		case <-s.Clock.After(pause):
		}
	}
}
