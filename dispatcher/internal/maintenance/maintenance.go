// Package maintenance runs the store's background passes, most of them on one replica at a time.
package maintenance

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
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

// Store is what the passes need of the store.
type Store interface {
	store.Maintenance

	Prune(ctx context.Context, cutoff store.Cutoff, rest func(worked time.Duration)) error
	ClockRecord(ctx context.Context) (clockjump.Record, error)
	SaveClockRecord(ctx context.Context, record clockjump.Record) error
	RedateRetries(ctx context.Context, wall clock.PassiveClock, unheld bool) (moved int, err error)
}

// Options are all required.
type Options struct {
	Store     Store
	Retention time.Duration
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
	election := &Election{Store: st, Logger: log}
	retention := &Retention{Store: st, Period: opts.Retention, Watch: opts.Watch, Logger: log}
	elect := job{"electing the replica that maintains it", electEvery, nil, election.Run}
	jobs := []job{
		elect,
		{"queueing and indexing deliveries", catchUpEvery, st.Growths(), election.ifLeading(st.CatchUp)},
		{"failing the deliveries of inactive endpoints", sweepEvery, st.Cutoffs(), (&Sweep{Store: st, Logger: log}).Run},
		{"applying retention", min(retentionEvery, opts.Retention/4), nil, election.ifLeading(retention.Run)},
		{"rolling up usage", rollUpEvery, nil, (&RollUp{Store: st, Election: election}).Run},
		{"recording the clock", keepClockEvery, nil, (&ClockKeeper{Store: st, Watch: opts.Watch, Election: election, Logger: log}).Run},
		{"moving retries that a wrong clock has dated", redateEvery, nil, (&RetryRedater{Store: st, Clock: opts.Clock, Election: election, Logger: log}).Run},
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
