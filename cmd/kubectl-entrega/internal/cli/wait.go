package cli

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/utils/clock"
)

// Pause sleeps, unless the context ends first.
func Pause(ctx context.Context, clk clock.Clock, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-clk.After(d):
		return nil
	}
}

// Poll repeats check, less and less often, and reports whether it passed. It checks once more at the
// deadline rather than cut a request short, so that the caller's last reading is a whole one.
func Poll(ctx context.Context, clk clock.Clock, deadline time.Time, check func() (bool, error)) (bool, error) {
	for gap := 25 * time.Millisecond; ; gap = min(2*gap, time.Second/2) {
		if done, err := check(); done || err != nil || !clk.Now().Before(deadline) {
			return done, err
		}
		if err := Pause(ctx, clk, min(gap, deadline.Sub(clk.Now()))); err != nil {
			return false, err
		}
	}
}

// parallelRequests bounds the requests that a command has in flight.
const parallelRequests = 8

// InParallel calls run for each index below n, and returns the first error, which also cancels the others' context.
func InParallel(ctx context.Context, n int, run func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := range n {
		group.Go(func() error { return run(running, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
