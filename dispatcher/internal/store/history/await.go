package history

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// One goroutine reads the log for all who await events, so they hold no connection and cost publishers nothing.
const (
	// awaitPollInterval is how soon the goroutine sees a peer's commit. The writer notifies it of this dispatcher's own.
	awaitPollInterval = 100 * time.Millisecond
	// awaitPause is the least time between two of its reads.
	awaitPause = 10 * time.Millisecond
	// maxAwaitedSpan is how many positions it reads. An awaiter that is further behind is woken, and reads for itself.
	maxAwaitedSpan = 1 << 15
)

// awaiter waits for an event of a scope. Its position belongs to the goroutine that reads the log.
type awaiter struct {
	scope webhook.Scope
	after int64
	woken database.Signal
}

type awaiters struct {
	mu  sync.Mutex
	all map[*awaiter]bool
	// count lets the writer skip the signal without taking the mutex.
	count   atomic.Int32
	changed database.Signal
}

func (a *awaiters) set(w *awaiter, waiting bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.all[w] = true
	if !waiting {
		delete(a.all, w)
	}
	a.count.Store(int32(len(a.all)))
}

// NotifyAwaiters makes ServeAwaiters read the log soon, if anybody is waiting. It never blocks.
func (s *History) NotifyAwaiters() {
	if s.awaiters.count.Load() > 0 {
		s.awaiters.changed.Notify()
	}
}

func (a *awaiters) byNamespace() map[string][]*awaiter {
	a.mu.Lock()
	defer a.mu.Unlock()
	grouped := map[string][]*awaiter{}
	for w := range a.all {
		grouped[w.scope.Namespace] = append(grouped[w.scope.Namespace], w)
	}
	return grouped
}

// AwaitEvent reports true once the scope may have an event after a cursor that its feed has returned,
// whichever dispatcher commits that. It reports false when ctx ends or the store closes.
func (s *History) AwaitEvent(ctx context.Context, scope webhook.Scope, cursor string) (bool, error) {
	from, err := s.db.Codec.ParseCursor(cursor, schema.EventFeed)
	if err != nil {
		return false, err
	}
	w := &awaiter{scope: scope, after: from.Position, woken: database.NewSignal()}
	s.awaiters.set(w, true)
	defer s.awaiters.set(w, false)
	s.NotifyAwaiters()
	select {
	case <-w.woken:
		return true, nil
	case <-ctx.Done():
	case <-s.background.Done():
	}
	return false, nil
}

// ServeAwaiters runs until the store closes. It drops errors: the next poll tries again.
func (s *History) ServeAwaiters() {
	for {
		var poll <-chan time.Time
		if s.awaiters.count.Load() > 0 {
			poll = time.After(awaitPollInterval)
		}
		select {
		case <-s.background.Done():
			return
		case <-s.awaiters.changed:
		case <-poll:
		}
		_ = s.wakeAwaiters()
		time.Sleep(awaitPause)
	}
}

func (s *History) wakeAwaiters() error {
	waiting := s.awaiters.byNamespace()
	if len(waiting) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.background, commit.WaitTimeout)
	defer cancel()
	var namespaces []schema.Namespace
	if err := s.db.Run(ctx, s.db.SQL.Namespaces(slices.Collect(maps.Keys(waiting)), false, &namespaces)); err != nil {
		return err
	}
	for i := range namespaces {
		if err := s.wakeNamespace(ctx, namespaces[i].Span(), waiting[namespaces[i].Name]); err != nil {
			return err
		}
	}
	return nil
}

func (s *History) wakeNamespace(ctx context.Context, whole schema.Span, waiting []*awaiter) error {
	first := whole.Last
	for _, w := range waiting {
		w.after = max(w.after, whole.After)
		first = min(first, w.after)
	}
	sp := whole.Above(max(first, whole.Last-maxAwaitedSpan))
	if sp.Empty() {
		return nil
	}
	byTenant, latest := map[string]int64{}, int64(0)
	if err := s.db.Run(ctx, s.db.SQL.LatestEvents(sp, byTenant)); err != nil {
		return err
	}
	for _, position := range byTenant {
		latest = max(latest, position)
	}
	byTenant[""] = latest
	for _, w := range waiting {
		if w.after < sp.After || byTenant[w.scope.Tenant] > w.after {
			w.woken.Notify()
		}
		w.after = max(w.after, sp.Last)
	}
	return nil
}
