package status

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	compareEvery = 30 * time.Second
	// maxQueuedByCompare keeps a disable or a deletion from waiting behind every endpoint that a new store lacks. The
	// queue would also keep the memory that they took.
	maxQueuedByCompare = 1000
	// absenceGrace keeps the deliveries of an endpoint whose deletion nobody saw, since a cluster
	// that is being restored may be about to bring it back.
	absenceGrace = time.Hour
)

// SyncerOptions are all required.
type SyncerOptions struct {
	Store      *store.Store
	Namespaces *watch.Namespaces
	Cache      *watch.Cache
	Directory  *directory.Directory
	Reporter   *Reporter
	// Confirm refuses a namespace whose history in the store may be an earlier namespace's.
	Confirm func(namespace string) error
	Clock   clock.PassiveClock
}

// Syncer brings what Kubernetes says of each endpoint's lifecycle into the store.
type Syncer struct {
	opts  SyncerOptions
	queue idQueue

	pendingMu sync.Mutex
	// deletions has the deletions that the watch has shown and the store has yet to commit.
	deletions map[string]webhook.EndpointLifecycle
	absences  map[string]absence

	comparing sync.Mutex
	compared  queue.EndpointMark
}

// NewSyncer writes nothing until Run.
func NewSyncer(opts SyncerOptions) *Syncer {
	return &Syncer{
		opts: opts, queue: newIDQueue(workqueue.DefaultQueue[string]()), deletions: map[string]webhook.EndpointLifecycle{}, absences: map[string]absence{},
	}
}

// Enqueue asks for a Sync. It does nothing during the first list, which the first comparison covers in one query.
func (s *Syncer) Enqueue(id string) {
	if s.opts.Namespaces.IsSynced() {
		s.queue.Add(id)
	}
}

// QueueDeletion ends the deliveries of an endpoint whose deletion the watch has shown.
func (s *Syncer) QueueDeletion(v webhook.EndpointLifecycle) {
	v.Deleted = true
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	s.deletions[v.ID] = v
	s.queue.Add(v.ID)
}

// Run syncs and compares until ctx ends.
func (s *Syncer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	// There are many workers so that their writes share commits.
	workers.Go(func() {
		s.queue.work(ctx, 64, "Cannot bring the store up to date with an endpoint; trying again", s.Sync)
	})
	for ctx.Err() == nil {
		wait := compareEvery
		if err := s.Compare(ctx); err != nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot compare the store with the endpoints; trying again")
			wait = 5 * time.Second
		}
		sleep.For(ctx, wait)
	}
}

// Compare heals whatever a crash or another replica has left different. It reads every endpoint once, and
// from then on those whose rows have changed. The watch covers changes on Kubernetes' side.
func (s *Syncer) Compare(ctx context.Context) error {
	s.comparing.Lock()
	defer s.comparing.Unlock()
	agreed := map[*directory.Entry]bool{}
	mark, all, err := s.opts.Store.Endpoints.ChangedEndpoints(ctx, s.compared, func(state *webhook.EndpointState) {
		switch e := s.opts.Directory.ByID(state.ID); {
		case e == nil:
			s.noteAbsence(state)
		case agrees(state, &e.EndpointLifecycle):
			agreed[e] = true
			s.opts.Reporter.Consider(state)
		default:
			s.queue.Add(e.ID)
		}
	})
	if err != nil {
		return err
	}
	s.compared = mark
	if all {
		for _, e := range s.opts.Directory.Select(func(e *directory.Entry) bool { return !agreed[e] }) {
			for s.queue.Len() >= maxQueuedByCompare && sleep.For(ctx, 10*time.Millisecond) {
				continue
			}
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
func (s *Syncer) noteAbsence(state *webhook.EndpointState) time.Duration {
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	if state.Deleted || !s.opts.Namespaces.Includes(state.Namespace) {
		delete(s.absences, state.ID)
		return 0
	}
	if _, known := s.absences[state.ID]; !known || !s.opts.Namespaces.Serves(state.Namespace) {
		s.absences[state.ID] = absence{state.Namespace, s.opts.Clock.Now()}
	}
	return s.opts.Clock.Since(s.absences[state.ID].since)
}

func (s *Syncer) endAbsence(id string) {
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	delete(s.absences, id)
}

func (s *Syncer) queueLongAbsent() {
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	now := s.opts.Clock.Now()
	for id, a := range s.absences {
		if !s.opts.Namespaces.Serves(a.namespace) {
			s.absences[id] = absence{a.namespace, now}
		} else if now.Sub(a.since) >= absenceGrace {
			s.queue.Add(id)
		}
	}
}

// agrees reports whether the store knows all that Kubernetes has shown.
func agrees(state *webhook.EndpointState, v *webhook.EndpointLifecycle) bool {
	return state.SameActivation(v) && !state.Deleted && (v.DisabledAt.IsZero() || !state.DisabledAt.IsZero())
}

// Sync brings the store up to date with one endpoint, and then asks for a report.
func (s *Syncer) Sync(ctx context.Context, id string) error {
	if err := s.commitDeletion(ctx, id); err != nil {
		return err
	}
	state, found, err := s.opts.Store.Endpoints.EndpointState(ctx, id)
	if err != nil {
		return err
	}
	e := s.opts.Directory.ByID(id)
	if e == nil && found {
		if s.noteAbsence(&state) >= absenceGrace {
			return s.overrule(ctx, &state)
		}
		return nil
	}
	s.endAbsence(id)
	if e == nil {
		return nil
	}
	if !agrees(&state, &e.EndpointLifecycle) {
		if err := s.opts.Confirm(e.Namespace); err != nil {
			return err
		}
		if state, err = s.opts.Store.Endpoints.Observe(ctx, e.EndpointLifecycle); err != nil {
			return err
		}
	}
	if !agrees(&state, &e.EndpointLifecycle) {
		return s.overrule(ctx, &state)
	}
	s.opts.Reporter.Consider(&state)
	return nil
}

func (s *Syncer) commitDeletion(ctx context.Context, id string) error {
	s.pendingMu.Lock()
	v, deleted := s.deletions[id]
	s.pendingMu.Unlock()
	if !deleted {
		return nil
	}
	if _, err := s.opts.Store.Endpoints.Observe(ctx, v); err != nil {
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
func (s *Syncer) overrule(ctx context.Context, state *webhook.EndpointState) error {
	e, err := s.opts.Cache.Read(ctx, state.Namespace, state.Name)
	if err != nil {
		return err
	}
	live := webhook.EndpointLifecycle{ID: state.ID, Namespace: state.Namespace, Name: state.Name, Deleted: true}
	if e != nil && e.ID == state.ID {
		live = e.EndpointLifecycle
	}
	_, err = s.opts.Store.Endpoints.Overrule(ctx, *state, live)
	return err
}
