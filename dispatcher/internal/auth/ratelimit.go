package auth

import (
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// Limiter has a token bucket for each owner, which holds two seconds' worth. It is safe for concurrent use.
type Limiter struct {
	clock clock.PassiveClock

	mu      sync.Mutex
	buckets map[fair.Owner]bucket
	sweptAt time.Time
}

// bucket's tokens are negative while it is in debt.
type bucket struct {
	tokens, rate float64
	at           time.Time
}

func burst(rate float64) float64 { return max(2*rate, 1) }

func (b bucket) level(now time.Time) float64 {
	return b.tokens + max(now.Sub(b.at), 0).Seconds()*b.rate
}

// NewLimiter returns a limiter whose buckets are all full.
func NewLimiter(clk clock.PassiveClock) *Limiter {
	return &Limiter{clock: clk, buckets: map[fair.Owner]bucket{}}
}

// Take charges a request's cost, of which an earlier call has taken paid, and returns zero. A full
// bucket admits any cost, on credit. A refused request pays nothing, and learns how long to wait.
func (l *Limiter) Take(o fair.Owner, rate float64, cost, paid int) (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.clock.Now()
	if now.Sub(l.sweptAt) > time.Minute {
		l.sweptAt = now
		maps.DeleteFunc(l.buckets, func(_ fair.Owner, b bucket) bool { return b.level(now) >= burst(b.rate) })
	}
	tokens := burst(rate)
	if b, known := l.buckets[o]; known {
		b.rate = rate
		tokens = min(tokens, b.level(now)+float64(paid))
	}
	// The margin absorbs rounding, so that a caller who has waited as it was told is admitted.
	if lacking := min(float64(cost), burst(rate)) - tokens; lacking > 1e-6 {
		wait = max(time.Duration(lacking/rate*float64(time.Second)), 1)
	} else {
		tokens -= float64(cost)
	}
	l.buckets[o] = bucket{tokens: tokens, rate: rate, at: now}
	return wait
}
