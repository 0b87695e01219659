package auth

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// Limiter has a token bucket for each owner. It is safe for concurrent use.
type Limiter struct {
	clock clock.PassiveClock

	mu      sync.Mutex
	buckets map[fair.Owner]bucket
	sweptAt time.Time
}

// bucket's tokens are negative while it is in debt.
type bucket struct {
	tokens, rate, burst float64
	at                  time.Time
}

func (b bucket) level(now time.Time) float64 {
	return b.tokens + max(now.Sub(b.at), 0).Seconds()*b.rate
}

// NewLimiter returns a limiter whose buckets are all full.
func NewLimiter(clk clock.PassiveClock) *Limiter {
	return &Limiter{clock: clk, buckets: map[fair.Owner]bucket{}}
}

// Take is TakeWithBurst for a bucket that holds two seconds' worth.
func (l *Limiter) Take(o fair.Owner, rate float64, cost, paid int) (wait time.Duration) {
	return l.TakeWithBurst(o, rate, 0, cost, paid)
}

// TakeWithBurst charges a request's cost, of which an earlier call has taken paid, and returns zero. A full
// bucket admits any cost, on credit. A refused request pays nothing, and learns how long to wait.
// A burst of zero means twice the rate.
func (l *Limiter) TakeWithBurst(o fair.Owner, rate, burst float64, cost, paid int) (wait time.Duration) {
	burst = cmp.Or(burst, max(2*rate, 1))
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.clock.Now()
	if now.Sub(l.sweptAt) > time.Minute {
		l.sweptAt = now
		maps.DeleteFunc(l.buckets, func(_ fair.Owner, b bucket) bool { return b.level(now) >= b.burst })
	}
	tokens := burst
	if b, known := l.buckets[o]; known {
		b.rate = rate
		tokens = min(tokens, b.level(now)+float64(paid))
	}
	// The margin absorbs rounding, so that a caller who has waited as it was told is admitted.
	if lacking := min(float64(cost), burst) - tokens; lacking > 1e-6 {
		wait = max(time.Duration(lacking/rate*float64(time.Second)), 1)
	} else {
		tokens -= float64(cost)
	}
	l.buckets[o] = bucket{tokens: tokens, rate: rate, burst: burst, at: now}
	return wait
}
