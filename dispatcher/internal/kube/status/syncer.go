package registry

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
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
	deletions map[string]webhook.EndpointLifecycle
	absences  map[string]absence

	comparing sync.Mutex
	compared  store.EndpointMark
}

func newSyncer(r *Registry) *syncer {
	return &syncer{
		Registry: r, queue: newIDQueue(workqueue.DefaultQueue[string]()), deletions: map[string]webhook.EndpointLifecycle{}, absences: map[string]absence{},
	}
}

// enqueue does nothing during the first list, which the first comparison covers in one query.
func (s *syncer) enqueue(id string) {
	if s.isSynced() {
		s.queue.Add(id)
	}
}

func (s *syncer) queueDeletion(v webhook.EndpointLifecycle) {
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

// compare heals whatever a crash or another replica has left different. It reads every endpoint once, and
// from then on those whose rows have changed. The watch covers changes on Kubernetes' side.
func (s *syncer) compare(ctx context.Context) error {
	s.comparing.Lock()
	defer s.comparing.Unlock()
	agreed := map[*Entry]bool{}
	mark, all, err := s.opts.Store.ChangedEndpoints(ctx, s.compared, func(state *webhook.EndpointState) {
		switch e := s.ByID(state.ID); {
		case e == nil:
			s.noteAbsence(state)
		case agrees(state, &e.EndpointLifecycle):
			agreed[e] = true
			s.reporter.consider(state)
		default:
			s.queue.Add(e.ID)
		}
	})
	if err != nil {
		return err
	}
	if s.compared = mark; all {
		for _, e := range s.Select(func(e *Entry) bool { return !agreed[e] }) {
			s.queue.Add(e.ID)
		}
	}
	s.queueLongAbsent()
	return nil
}

// absence is since when the cache has lacked an endpoint that the store has.
type absence struct {
	namespace string
	since     time.Time
}

// noteAbsence returns for how long the endpoint has been missing from a namespace that is served.
func (s *syncer) noteAbsence(state *webhook.EndpointState) time.Duration {
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	if state.Deleted || len(s.opts.Namespaces) > 0 && s.listings[state.Namespace] == nil {
		delete(s.absences, state.ID)
		return 0
	}
	if _, known := s.absences[state.ID]; !known || !s.Serves(state.Namespace) {
		s.absences[state.ID] = absence{state.Namespace, s.opts.Clock.Now()}
	}
	return s.opts.Clock.Since(s.absences[state.ID].since)
}

func (s *syncer) endAbsence(id string) {
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	delete(s.absences, id)
}

func (s *syncer) queueLongAbsent() {
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	now := s.opts.Clock.Now()
	for id, a := range s.absences {
		if !s.Serves(a.namespace) {
			s.absences[id] = absence{a.namespace, now}
		} else if now.Sub(a.since) >= absenceGrace {
			s.queue.Add(id)
		}
	}
}

// agrees reports whether the store knows all that a view does.
func agrees(state *webhook.EndpointState, v *webhook.EndpointLifecycle) bool {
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
	if e == nil && found {
		if s.noteAbsence(&state) >= absenceGrace {
			return s.overrule(ctx, &state)
		}
		return nil
	}
	if s.endAbsence(id); e == nil {
		return nil
	}
	if !agrees(&state, &e.EndpointLifecycle) {
		if err := confirmUnlessGone(s.identities, e.Namespace); err != nil {
			return err
		}
		if state, err = s.opts.Store.Observe(ctx, e.EndpointLifecycle); err != nil {
			return err
		}
	}
	if !agrees(&state, &e.EndpointLifecycle) {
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
	live := webhook.EndpointLifecycle{ID: state.ID, Namespace: state.Namespace, Name: state.Name, Deleted: true}
	if e != nil && e.ID == state.ID {
		live = e.EndpointLifecycle
	}
	_, err = s.opts.Store.Overrule(ctx, *state, live)
	return err
}
