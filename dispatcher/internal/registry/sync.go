package registry

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	compareEvery = 30 * time.Second
	// absenceGrace keeps the deliveries of an endpoint whose deletion nobody saw, since a cluster
	// that is being restored may be about to bring it back.
	absenceGrace = time.Hour
)

// syncer brings what Kubernetes says of each endpoint's lifecycle into the store.
type syncer struct {
	*Registry

	queue idQueue

	pendingMu sync.Mutex
	// deletions has the deletions that the watch has shown and the store has yet to commit.
	deletions map[string]webhook.View
	// absentSince has the store's endpoints that the cache lacks.
	absentSince map[string]time.Time
}

func newSyncer(r *Registry) *syncer {
	return &syncer{Registry: r, queue: newIDQueue(workqueue.DefaultQueue[string]()), deletions: map[string]webhook.View{}}
}

// enqueue does nothing during the first list, which the first comparison covers in one query.
func (s *syncer) enqueue(id string) {
	if s.isSynced() {
		s.queue.Add(id)
	}
}

func (s *syncer) queueDeletion(v webhook.View) {
	v.Deleted = true
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	s.deletions[v.ID] = v
	s.queue.Add(v.ID)
}

func (s *syncer) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	// So many that their writes share commits.
	workers.Go(func() {
		s.queue.work(ctx, 16, "Cannot bring the store up to date with an endpoint; trying again", s.sync)
	})
	for {
		wait := compareEvery
		if err := s.compare(ctx); err != nil && ctx.Err() == nil {
			s.opts.Logger.Error(err, "Cannot compare the store with the endpoints; trying again")
			wait = 5 * time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// compare heals whatever a crash, another replica or a hand edit has left different.
func (s *syncer) compare(ctx context.Context) error {
	states, err := s.opts.Store.EndpointStates(ctx)
	if err != nil {
		return err
	}
	s.pendingMu.Lock()
	before := s.absentSince
	s.pendingMu.Unlock()

	now, agreed, absent := s.opts.Clock.Now(), make(map[string]bool, len(states)), map[string]time.Time{}
	for i := range states {
		state := &states[i]
		if e := s.ByID(state.ID); e != nil {
			agreed[state.ID] = agrees(state, &e.View)
			s.reporter.consider(state)
		} else if s.Serves(state.Namespace) {
			if absent[state.ID] = before[state.ID]; absent[state.ID].IsZero() {
				absent[state.ID] = now
			}
		}
	}
	s.pendingMu.Lock()
	s.absentSince = absent
	s.pendingMu.Unlock()
	for id, since := range absent {
		if now.Sub(since) >= absenceGrace {
			s.queue.Add(id)
		}
	}
	for _, e := range s.Select(func(e *Entry) bool { return !agreed[e.ID] }) {
		s.queue.Add(e.ID)
	}
	return nil
}

// agrees reports whether the store knows all that a view does.
func agrees(state *webhook.EndpointState, v *webhook.View) bool {
	return state.SameActivation(v) && !state.Deleted && (v.DisabledAt.IsZero() || !state.DisabledAt.IsZero())
}

func (s *syncer) sync(ctx context.Context, id string) error {
	if err := s.commitDeletion(ctx, id); err != nil {
		return err
	}
	state, found, err := s.opts.Store.EndpointState(ctx, id)
	if err != nil {
		return err
	}
	e := s.ByID(id)
	if e == nil {
		s.pendingMu.Lock()
		since, absent := s.absentSince[id]
		s.pendingMu.Unlock()
		if found && !state.Deleted && absent && s.Serves(state.Namespace) && s.opts.Clock.Since(since) >= absenceGrace {
			return s.overrule(ctx, &state)
		}
		return nil
	}
	if !agrees(&state, &e.View) {
		if state, err = s.opts.Store.Observe(ctx, e.View); err != nil {
			return err
		}
	}
	if !agrees(&state, &e.View) {
		return s.overrule(ctx, &state)
	}
	s.reporter.consider(&state)
	return nil
}

func (s *syncer) commitDeletion(ctx context.Context, id string) error {
	s.pendingMu.Lock()
	v, deleted := s.deletions[id]
	s.pendingMu.Unlock()
	if !deleted {
		return nil
	}
	if _, err := s.opts.Store.Observe(ctx, v); err != nil {
		return err
	}
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	if s.deletions[id] == v {
		delete(s.deletions, id)
	}
	return nil
}

// overrule lets a live read decide. It shares no read, because this one must begin after state was read.
func (s *syncer) overrule(ctx context.Context, state *webhook.EndpointState) error {
	e, err := s.read(ctx, state.Namespace, state.Name)
	if err != nil {
		return err
	}
	live := webhook.View{ID: state.ID, Namespace: state.Namespace, Name: state.Name, Deleted: true}
	if e != nil && e.ID == state.ID {
		live = e.View
	}
	_, err = s.opts.Store.Overrule(ctx, *state, live)
	return err
}
