package scheduler

import (
	"context"
	"sync"
	"time"
)

const (
	// sweepEvery finishes the sweep of a replica that died in the middle of one.
	sweepEvery = 10 * time.Second
	// retentionRest is how many times its own duration each batch of retention rests.
	retentionRest = 3
)

// Maintain fails the deliveries that a disable has cut off, and applies retention, until ctx ends.
func (s *Scheduler) Maintain(ctx context.Context, retention time.Duration) {
	var chores sync.WaitGroup
	chores.Go(func() {
		s.repeat(ctx, "failing the deliveries of an inactive endpoint", sweepEvery, s.opts.Store.Cutoffs(), s.opts.Store.Sweep)
	})
	s.repeat(ctx, "applying retention", min(time.Minute, retention/4), nil, func(ctx context.Context) error {
		return s.opts.Store.Retain(ctx, s.opts.Clock.Now().Add(-retention), func(worked time.Duration) {
			sleep(ctx, min(retentionRest*worked, time.Second))
		})
	})
	chores.Wait()
}

func (s *Scheduler) repeat(ctx context.Context, doing string, every time.Duration, signal <-chan struct{}, pass func(context.Context) error) {
	for ctx.Err() == nil {
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			s.logThrottled(err, doing)
		}
		select {
		case <-ctx.Done():
		case <-time.After(every):
		case <-signal:
		}
	}
}
