package webhook

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	// EstablishedAfter is how many successes make an endpoint established. Only such an endpoint is slowed.
	EstablishedAfter = 20
	// SlowAfter is how many failures in a row slow it.
	SlowAfter = 10

	// endedGap is what is left of a gap that somebody ends, so that doing so over and over cannot hammer a receiver.
	endedGap = time.Second
	// clockTolerance is how far two replicas' clocks may differ before one counts as having been set back.
	clockTolerance = time.Second
)

// Slowdown is the part of an endpoint's state that spaces out its attempts during an outage. An attempt that is made
// while the endpoint is slowed is a probe.
type Slowdown struct {
	// Successes stops at EstablishedAfter, so that healthy traffic leaves the state alone.
	Successes int
	// SuccessesUncounted is true while Successes may lack those from before the store counted them.
	SuccessesUncounted bool

	// SlowedSince is zero unless the endpoint is slowed.
	SlowedSince time.Time
	// NextAttemptAt is the end of the current gap. It is in the past while a probe is in flight, or no delivery is due.
	NextAttemptAt time.Time
	// Probed stands for the settings of the latest probe, and is 0 before the first. Other settings end the gap.
	Probed SettingsHash
}

// SettingsHash stands for what decides whether a probe can succeed, and how long the gap after it is. It is never 0.
// It has only 16 bits because it is stored, and must be of no use for guessing a credential.
type SettingsHash uint16

// noSettings is the hash of no endpoint, so a gap after it is over whatever the clock shows.
const noSettings SettingsHash = 1

// SettingsOf hashes an endpoint's URL, credentials, expressions and retry policy.
func SettingsOf(ep *Endpoint) SettingsHash {
	c, hash := &ep.Credentials, sha256.New()
	_, _ = fmt.Fprintln(hash, ep.UID, ep.URL, c.Secret, c.Headers, c.TLS, c.OAuth2, c.Login, ep.Digests,
		ep.Policy.Timeout, ep.Policy.Intervals, ep.Policy.AfterFailures)
	if c.Signatures != nil {
		_ = json.NewEncoder(hash).Encode(c.Signatures.Specs) // They came from JSON.
	}
	return max(SettingsHash(binary.BigEndian.Uint16(hash.Sum(nil))), noSettings+1)
}

// Established reports whether enough attempts have succeeded for the endpoint to be slowed in an outage.
func (s *Slowdown) Established() bool { return s.Successes >= EstablishedAfter }

// CountStoredSuccesses takes in how many successes the history holds.
func (s *Slowdown) CountStoredSuccesses(stored int) {
	if s.SuccessesUncounted {
		s.Successes, s.SuccessesUncounted = min(max(s.Successes, stored), EstablishedAfter), false
	}
}

func (s *Slowdown) countSuccess() {
	s.Successes = min(s.Successes+1, EstablishedAfter)
	s.SuccessesUncounted = s.SuccessesUncounted && !s.Established()
}

// IsSlowed is false as soon as the policy turns slowing down off, though the state only follows with the next attempt.
func (s *Slowdown) IsSlowed(p *endpoint.Policy) bool { return p.SlowDown && !s.SlowedSince.IsZero() }

func (s *Slowdown) stopSlowing() {
	s.SlowedSince, s.NextAttemptAt, s.Probed = time.Time{}, time.Time{}, 0
}

// GapEnd returns when a slowed endpoint may next be tried. That is now if its settings have changed since the latest
// probe, or if the clock has been set back to before it.
func (s *EndpointState) GapEnd(current SettingsHash, now time.Time) time.Time {
	if s.Probed != 0 && s.Probed != current || setBack(s.LastFailure.At, now) {
		return now
	}
	return s.NextAttemptAt
}

// ProbesNewest reports whether the next probe takes the newest delivery that is due, and not the oldest. They take turns.
func (s *EndpointState) ProbesNewest() bool { return (s.FailureCount-SlowAfter)%2 == 1 }

// EndGap brings a slowed endpoint's next attempt forward to now, or to a second after the latest failure if that is
// later. If a probe is in flight, it shortens the gap after that one.
func (s *EndpointState) EndGap(now time.Time) {
	switch soonest := latest(now, s.LastFailure.At.Add(endedGap)); {
	case s.SlowedSince.IsZero():
	case !s.NextAttemptAt.After(now):
		s.NextAttemptAt, s.Probed = storable(now), noSettings
	case soonest.Before(s.NextAttemptAt):
		s.NextAttemptAt = storable(soonest)
	}
}

// slows reports whether the endpoint has failed often enough to be slowed, and may be.
func (s *EndpointState) slows(p *endpoint.Policy) bool {
	return p.SlowDown && s.Established() && s.FailureCount >= SlowAfter
}

// leastOutage is how long failures must have lasted to disable the endpoint. The gaps alone see to the sum of the
// retry intervals, unless somebody has ended some or the threshold leaves too few.
func (s *EndpointState) leastOutage(p *endpoint.Policy) time.Duration {
	if s.slows(p) && p.AfterFailures > SlowAfter {
		return max(p.MinDuration, retrySpan(p))
	}
	return p.MinDuration
}

// followClock moves the outage's times back by as much as the clock has been set back since the latest failure.
func (s *EndpointState) followClock(now time.Time) {
	if !s.SlowedSince.IsZero() && setBack(s.LastFailure.At, now) {
		jump := now.Round(0).Sub(s.LastFailure.At)
		s.FailingSince, s.SlowedSince = s.FailingSince.Round(0).Add(jump), s.SlowedSince.Round(0).Add(jump)
	}
	if setBack(s.FailingSince, now) {
		s.FailingSince = now
	}
}

// startGap follows a counted failure that has not disabled the endpoint.
func (s *EndpointState) startGap(a *Attempt, p *endpoint.Policy) {
	if !s.slows(p) {
		s.stopSlowing()
		return
	}
	// The first failures were concurrent, so this one may have ended before the one that was counted first.
	from := latest(a.EndedAt(), s.FailingSince)
	lasted := from.Sub(s.FailingSince)
	if s.SlowedSince.IsZero() {
		// However long the failures have lasted, slowing down begins with the shortest gap.
		s.SlowedSince, lasted = from, 0
	}
	gap := gapAfter(s.FailureCount, lasted, p)
	if endedMeanwhile := a.StartedAt.Before(s.NextAttemptAt) && !from.Before(s.NextAttemptAt); endedMeanwhile {
		gap = min(gap, endedGap)
	}
	s.NextAttemptAt, s.Probed = storable(from.Add(gap)), a.Probe
}

// setBack reports whether the clock shows a time well before one that it has shown already.
func setBack(shown, now time.Time) bool { return now.Round(0).Add(clockTolerance).Before(shown) }

// storable rounds up to the store's microseconds, so that a restart shortens no gap.
func storable(t time.Time) time.Time { return t.Add(time.Microsecond - 1).Truncate(time.Microsecond) }

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
