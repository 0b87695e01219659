package controllers

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/internal/clockjump"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// overlaps decides when a rotation's previous secret is deleted. The dispatcher stops signing with it by its own
// clock, so deleting it late does no harm, while deleting it under a wrong clock cannot be undone.
type overlaps struct{ watch *clockjump.Watch }

func newOverlaps(clk clock.PassiveClock) overlaps {
	watch := clockjump.NewWatch(clk, clk)
	// The operator keeps no record of the clock, which may already be wrong. So it counts only the time that passes after its start.
	watch.Resume(clockjump.Record{At: time.Unix(0, 0)})
	return overlaps{watch}
}

// haveEnded is false for a Secret whose previous entry has no expiry.
func (o overlaps) haveEnded(secret *corev1.Secret) bool {
	expiry, overlap := endpoint.PreviousExpiry(secret), endpoint.OverlapOf(secret.Annotations[endpoint.RotatedForAnnotation])
	return !expiry.IsZero() && !o.watch.Cutoff(overlap).Before(expiry.Add(-overlap))
}

// untilNextCheck returns zero if no previous secret is due to be removed. secret may be nil.
func (o overlaps) untilNextCheck(secret *corev1.Secret) time.Duration {
	if secret == nil || endpoint.PreviousExpiry(secret).IsZero() {
		return 0
	}
	left := -o.watch.Since(endpoint.PreviousExpiry(secret))
	if left < -time.Minute {
		// The expiry has passed by a clock that is not trusted yet, which can last for hours.
		return 10 * time.Minute
	}
	return max(left, time.Second)
}
