package webhook

import "time"

// Slowing returns what users are told of slowing down: since when, and the earliest time of the next attempt. Both are
// zero unless the endpoint, as it is now, is slowed. The second is also zero while the endpoint is sent nothing.
func (s *EndpointState) Slowing(ep *Endpoint) (since, nextAttemptAt time.Time) {
	switch {
	case !s.IsSlowed(&ep.Policy) || ep.Refusal() != "":
		return time.Time{}, time.Time{}
	case ep.Blocked != "":
		return s.SlowedSince, time.Time{}
	default:
		// A gap that new settings have ended ends at the latest failure. The present would change the status at every look.
		return s.SlowedSince, s.GapEnd(SettingsOf(ep), s.LastFailure.At)
	}
}
