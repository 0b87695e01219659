package maintenance

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/internal/clockjump"
)

// ResumeWatch has a watch compare the clock with the store's record. It must precede the store's first write.
func ResumeWatch(ctx context.Context, st Store, watch *clockjump.Watch) error {
	record, err := st.ClockRecord(ctx)
	if err == nil {
		watch.Resume(record)
	}
	return err
}

// ClockKeeper shares one record of the clock between replicas and across restarts. The leader saves it, and the
// others resume from it. So a replica whose clock is wrong still doubts that on the day when it comes to lead.
type ClockKeeper struct {
	Store    Store
	Watch    *clockjump.Watch
	Election *Election
	Logger   logr.Logger

	// logged is the sum of the doubted jumps that the log last told of.
	logged time.Duration
}

// Run makes one pass.
func (k *ClockKeeper) Run(ctx context.Context) error {
	record := k.Watch.Record()
	if doubted := record.Doubted(); (doubted - k.logged).Abs() > clockjump.Tolerance {
		k.logged = doubted
		if doubted == 0 {
			k.Logger.Info("The clock is trusted again")
		} else {
			k.Logger.Info("The clock has jumped, differs from another replica's, or no dispatcher ran for a while; retention does not count that time yet",
				"by", doubted.Round(time.Second))
		}
	}
	if k.Election.Leads() {
		return k.Store.SaveClockRecord(ctx, record)
	}
	return ResumeWatch(ctx, k.Store, k.Watch)
}

// RetryRedater keeps retries from waiting for a time that only a wrong clock has given them.
type RetryRedater struct {
	Store    Store
	Clock    clock.PassiveClock
	Election *Election
	Logger   logr.Logger

	// sessions are the replicas, and readAt the clock's reading, as of the latest pass that succeeded.
	sessions []string
	readAt   time.Time
}

// Run makes one pass.
func (r *RetryRedater) Run(ctx context.Context) error {
	sessions, now := r.Election.sessions(), r.Clock.Now().Round(0)
	// A peer whose clock is ahead sends its own retries on time. Moving them would make it send them at once, again and
	// again. So endpoints that nobody holds are left alone, unless the clock that dated them may be gone.
	unheld := len(sessions) <= 1 || !slices.Equal(sessions, r.sessions) || now.Before(r.readAt)
	moved, err := r.Store.RedateRetries(ctx, r.Clock, unheld)
	if moved > 0 {
		r.Logger.Info("Moved retries that were scheduled while a clock was ahead of this one", "deliveries", moved)
	}
	if err == nil {
		r.sessions, r.readAt = sessions, now
	}
	return err
}
