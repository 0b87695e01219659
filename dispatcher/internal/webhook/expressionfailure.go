package webhook

import (
	"hash/crc32"
	"time"
)

// ExpressionDigests tell an endpoint's filter and transform from those that it had before. Each is 0 if there is none.
type ExpressionDigests struct{ Filter, Transform uint32 }

// DigestOf returns the digest of an expression's source, which is 0 for an empty one.
func DigestOf(source string) uint32 { return crc32.ChecksumIEEE([]byte(source)) }

// of returns the digest of the expression that a delivery's error blames.
func (d ExpressionDigests) of(message string) uint32 {
	if Cause(message, 0) == "filter" {
		return d.Filter
	}
	return d.Transform
}

// ExpressionFailure is the first of the deliveries that have failed in a filter or a transform since the endpoint's
// last success. Such deliveries make no request, so they do not move the counter. The zero value is none.
type ExpressionFailure struct {
	Since time.Time
	Error string
	// Digest is that of the expression that failed.
	Digest uint32
}

// Under returns the failure if the endpoint still has the expression that failed, and otherwise none.
func (f ExpressionFailure) Under(current ExpressionDigests) ExpressionFailure {
	if f.Since.IsZero() || f.Digest != current.of(f.Error) {
		return ExpressionFailure{}
	}
	return f
}

// NoteExpressionFailure records that a delivery has failed in one of the given expressions. It keeps the first
// failure of a run, so an expression that fails for every event changes the endpoint's row and status only once.
func (s *EndpointState) NoteExpressionFailure(at time.Time, message string, current ExpressionDigests) {
	if s.ExpressionFailure.Under(current).Since.IsZero() {
		s.ExpressionFailure = ExpressionFailure{Since: at.UTC().Truncate(time.Microsecond), Error: message, Digest: current.of(message)}
	}
}
