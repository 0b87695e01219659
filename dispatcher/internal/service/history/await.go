package service

import (
	"context"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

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
	cancels map[*Request]context.CancelFunc
	ended   bool
}

// begin calls cancel at shutdown.
func (w *waits) begin(r *Request, cancel context.CancelFunc) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shares == nil {
		w.shares, w.cancels = fair.NewShares(maxWaits), map[*Request]context.CancelFunc{}
	}
	owner := r.caller.Owner()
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

func (w *waits) end(r *Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shares.Give(r.caller.Owner(), 1)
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
func (r *Request) AwaitEvents(ctx context.Context, q EventQuery, wait Wait, emit Emit[webhook.Event]) (PageEnd, error) {
	if !q.Ascending {
		return PageEnd{}, webhook.Errorf(webhook.Invalid, "wait: needs order=asc")
	}
	waiting, cancel := context.WithTimeout(ctx, wait.Timeout)
	defer cancel()
	emitted := false
	read := func() (PageEnd, error) {
		return r.Events(ctx, q, func(events []webhook.Event) error {
			emitted = true
			return emit(events)
		})
	}
	end, err := read()
	if err != nil || emitted || end.HasMore {
		return end, err
	}
	if err := r.s.waits.begin(r, cancel); err != nil {
		r.s.telemetry.Waited("waiting_calls", r.caller.Owner(), 0, false)
		return PageEnd{}, err
	}
	defer r.s.waits.end(r)
	for pause := minWaitPause; ; pause = min(2*pause, maxWaitPause) {
		// maxWaits bounds what a waiting call still holds, so that it takes no memory from those who publish.
		r.release(&r.body, 0)
		r.release(&r.work, 0)
		r.waited, q.Cursor = 0, end.NextCursor
		if woken, err := r.s.store.AwaitEvent(waiting, r.scope(q.Scope), q.Cursor); !woken {
			return end, err
		}
		if err := wait.Authenticate(); err != nil {
			return PageEnd{}, err
		}
		if end, err = read(); err != nil || emitted || end.HasMore {
			return end, err
		}
		select {
		case <-waiting.Done():
			return end, nil
		case <-time.After(pause):
		}
	}
}
