// Package sleep paces background work against the machine, so it does not use an injected clock.
package sleep

import (
	"context"
	"time"
)

// For waits until d has passed or ctx has ended. It reports whether ctx is still alive.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
