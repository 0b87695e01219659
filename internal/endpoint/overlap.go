package endpoint

import (
	"strings"
	"time"
)

// How long the old secret keeps signing after a rotation.
const (
	DefaultOverlap = 24 * time.Hour
	MaxOverlap     = 720 * time.Hour
)

const overlapMark = " overlap="

// WithOverlap returns a value of RotateAnnotation that asks for another overlap than the default.
func WithOverlap(request string, overlap time.Duration) string {
	return request + overlapMark + overlap.String()
}

// OverlapOf returns the overlap that a value of RotateAnnotation asks for.
func OverlapOf(request string) time.Duration {
	_, text, _ := strings.Cut(request, overlapMark)
	if overlap, err := time.ParseDuration(text); err == nil && overlap >= 0 {
		return min(overlap, MaxOverlap)
	}
	return DefaultOverlap
}

// Overlaps reports whether the previous secret signs too at a time.
func (c *Credentials) Overlaps(at time.Time) bool {
	return c.Previous != "" && (c.PreviousUntil.IsZero() || at.Before(c.PreviousUntil))
}
