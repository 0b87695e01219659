package sender

// sweepEvery is how many routes are added between two sweeps.
const sweepEvery = 10_000

// sweep drops the routes of endpoints that have had no attempt since the last sweep, or the sender would
// come to hold those of every endpoint. It needs the mutex.
func (s *Sender) sweep() {
	for id, r := range s.routes {
		if !r.used.Swap(false) && r.attempts.Load() == 0 && r.isPlain() {
			s.forget(id)
		}
	}
	s.swept = len(s.routes)
}

// isPlain is true of a route that has learnt nothing and shares its connections, so that a new one would be the same.
func (r *route) isPlain() bool {
	key := r.pool.Load().key
	return key == poolKey{tenant: key.tenant} && r.tokens == nil && !r.previousAccepted.Load()
}
