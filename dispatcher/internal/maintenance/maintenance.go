// Package maintenance runs the store's background passes.
package maintenance

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

const (
	// sweepEvery finishes the sweep of a replica that died in the middle of one.
	sweepEvery = 10 * time.Second
	// retentionRest is how many times its own duration each batch of retention rests.
	retentionRest = 3
)

// Options are all required.
type Options struct {
	Store     *store.Store
	Retention time.Duration
	Clock     clock.PassiveClock
	Logger    logr.Logger
}

// Run fails the deliveries that a disable has cut off, and applies retention, until ctx ends.
func Run(ctx context.Context, o Options) {
	var chores sync.WaitGroup
	chores.Go(func() {
		o.repeat(ctx, "failing the deliveries of an inactive endpoint", sweepEvery, o.Store.Cutoffs(), o.Store.Sweep)
	})
	o.repeat(ctx, "applying retention", min(time.Minute, o.Retention/4), nil, func(ctx context.Context) error {
		return o.Store.Retain(ctx, o.Clock.Now().Add(-o.Retention), func(worked time.Duration) {
			time.Sleep(min(retentionRest*worked, time.Second))
		})
	})
	chores.Wait()
}

func (o *Options) repeat(ctx context.Context, doing string, every time.Duration, signal <-chan struct{}, pass func(context.Context) error) {
	for ctx.Err() == nil {
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			o.Logger.Error(err, "The store failed; trying again", "doing", doing)
		}
		select {
		case <-ctx.Done():
		case <-time.After(every):
		case <-signal:
		}
	}
}
