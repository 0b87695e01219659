// Package maintenance runs the store's background passes, most of them on one replica at a time.
package maintenance

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/internal/clockjump"
)

const (
	electEvery, catchUpEvery, redateEvery = time.Second, time.Second, time.Second
	// Usage is promised within 10 s, and a leader that has died keeps its place for longer. So the other
	// replicas roll up what has waited for rollUpOverdue.
	rollUpEvery, rollUpOverdue = 3 * time.Second, 5 * time.Second
	// sweepEvery finishes the sweep of a replica that died in the middle of one.
	sweepEvery = 10 * time.Second
	// retentionEvery is shorter for a retention period of less than four times as much.
	retentionEvery = time.Minute
	// keepClockEvery keeps the saved record so fresh that its age does not pass for a jump.
	keepClockEvery = clockjump.Tolerance / 3
)

// Options are all required, except NamespaceRetention.
type Options struct {
	Store     *store.Store
	Retention time.Duration
	// NamespaceRetention looks up the shorter period that a namespace may have.
	NamespaceRetention retention.NamespacePeriod
	// Clock is the one by which retries are sent.
	Clock clock.PassiveClock
	// Watch watches that clock, and has resumed from the store's record.
	Watch  *clockjump.Watch
	Logger logr.Logger
}

// job is a pass with its schedule.
type job struct {
	doing string
	every time.Duration
	// signal, which may be nil, brings the next pass forward.
	signal <-chan struct{}
	run    func(context.Context) error
}

// Run makes the passes until ctx ends.
func Run(ctx context.Context, opts Options) {
	st, log := opts.Store, opts.Logger
	election := &Election{Store: st.Queue, Logger: log}
	retain := &Retention{Store: st.Retention, Period: opts.Retention, NamespacePeriod: opts.NamespaceRetention, Watch: opts.Watch, Logger: log}
	elect := job{"electing the replica that maintains it", electEvery, nil, election.Run}
	jobs := []job{
		elect,
		{"queueing and indexing deliveries", catchUpEvery, st.Expander.Growths(), election.ifLeading(st.Expander.CatchUp)},
		{"failing the deliveries of inactive endpoints", sweepEvery, st.Queue.Cutoffs(), (&Sweep{Store: st.Queue, Logger: log}).Run},
		{"applying retention", min(retentionEvery, opts.Retention/4), nil, election.ifLeading(retain.Run)},
		{"rolling up usage", rollUpEvery, nil, (&RollUp{Store: st.Meter, Election: election}).Run},
		{"recording the clock", keepClockEvery, nil, (&ClockKeeper{Store: st, Watch: opts.Watch, Election: election, Logger: log}).Run},
		{"moving retries that a wrong clock has dated", redateEvery, nil, (&RetryRedater{Store: st.Queue, Clock: opts.Clock, Election: election, Logger: log}).Run},
	}
	r := &runner{logger: log, logThrottle: rate.Sometimes{Interval: 10 * time.Second}}
	r.runOnce(ctx, elect)
	var loops sync.WaitGroup
	for _, j := range jobs {
		loops.Go(func() { r.repeat(ctx, j) })
	}
	loops.Wait()
}

// runner runs jobs, and keeps an outage of the store from flooding the log.
type runner struct {
	logger      logr.Logger
	logThrottle rate.Sometimes
}

func (r *runner) repeat(ctx context.Context, j job) {
	for ctx.Err() == nil {
		r.runOnce(ctx, j)
		select {
		case <-ctx.Done():
		case <-time.After(j.every):
		case <-j.signal:
		}
	}
}

func (r *runner) runOnce(ctx context.Context, j job) {
	if err := j.run(ctx); err != nil && ctx.Err() == nil {
		r.logThrottle.Do(func() { r.logger.Error(err, "The store failed; trying again", "doing", j.doing) })
	}
}

// Election finds the leader, the replica that maintains the store. Two that both believe so for a moment only do work twice.
type Election struct {
	Store  *queue.Queue
	Logger logr.Logger

	leads atomic.Bool
	peers atomic.Pointer[[]store.Peer]
}

// Run picks the first of the replicas that are not shutting down, which advertise a negative load.
func (e *Election) Run(ctx context.Context) error {
	peers, err := e.Store.Peers(ctx)
	if err != nil {
		return err
	}
	e.peers.Store(&peers)
	first := slices.IndexFunc(peers, func(p store.Peer) bool { return p.Busy >= 0 })
	leads := first >= 0 && peers[first].Session == e.Store.Cluster().Session().ID()
	led := e.leads.Swap(leads)
	if led != leads && len(peers) > 1 {
		e.Logger.Info("Maintenance of the store has changed hands", "thisReplica", leads)
	}
	return nil
}

// Leads reports whether this replica won the latest election.
func (e *Election) Leads() bool { return e.leads.Load() }

// sessions returns those of the replicas that took part in the latest election.
func (e *Election) sessions() (sessions []string) {
	if peers := e.peers.Load(); peers != nil {
		for _, p := range *peers {
			sessions = append(sessions, p.Session)
		}
	}
	return sessions
}

func (e *Election) ifLeading(run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if !e.Leads() {
			return nil
		}
		return run(ctx)
	}
}
