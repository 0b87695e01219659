package scheduler

import (
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// split replaces a batch that was refused for its size with two that go at once. The refusal is not recorded as an
// attempt, since a large batch may need more halvings than its members have attempts.
func (l *lane) split(r *request, refused *webhook.Batch, a *assembly) error {
	s := l.s
	at, size := evenSplit(a.sizes)
	change := queue.Split{
		Refused: refused, Cap: webhook.NewBatchCap(r.Endpoint, size),
		Halves: [2]*webhook.Batch{newBatch(a.members[:at], s.opts.Clock), newBatch(a.members[at:], s.opts.Clock)},
	}
	err := s.persist(l.ctx, "splitting a batch", func() error { return s.opts.Store.SplitBatch(l.ctx, l.lease, r.Endpoint.EndpointLifecycle, change) })
	if err != nil {
		return err
	}
	r.gathered.split = true

	s.mu.Lock()
	before := l.window.batch.MaxBytes
	l.batchCap = l.batchCap.Tightened(change.Cap)
	l.refresh()
	after := l.window.batch.MaxBytes
	s.mu.Unlock()
	if after < before {
		s.opts.Logger.Info("A batch was refused as too large, so the endpoint's batches will be smaller",
			"namespace", r.Endpoint.Namespace, "endpoint", r.Endpoint.Name, "maxBytes", after)
	}
	return nil
}

// evenSplit takes the sizes of at least two members. It returns the index that parts them most evenly, and the size
// of the larger half's body.
func evenSplit(sizes []int) (at, bodyBytes int) {
	total := 0
	for _, size := range sizes {
		total += size
	}
	first, larger := 0, total
	for i, size := range sizes[:len(sizes)-1] {
		first += size
		if half := max(first, total-first); half < larger {
			at, larger = i+1, half
		}
	}
	return at, webhook.EmptyBatchBytes + larger
}
