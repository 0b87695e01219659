package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// commitTimeout bounds a transaction, so that a connection gone silent cannot stall the writer.
	commitTimeout = 10 * time.Second
	// minPublishersToLinger is the number of publishers in one commit from which the writer waits for them to come
	// back. It waits no longer than that commit took, or than maxGather.
	minPublishersToLinger = 8
	maxGather             = 5 * time.Millisecond
)

// write is the writer's loop: whatever queues during one commit forms the next.
func (s *Store) write() {
	for {
		batch, open := s.queue.take()
		if !open {
			return
		}
		if len(batch) > 0 {
			s.commit(batch)
		}
	}
}

func (s *Store) commit(batch []*request) {
	timeout := commitTimeout
	var namespaces []string
	for _, r := range batch {
		timeout += time.Duration(r.rows) * commitWaitPerRow
		namespaces = append(namespaces, r.namespace)
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	began := time.Now()
	t, err := s.transact(ctx, namespaces, batch)
	if errors.Is(err, ErrWrongGuess) {
		t, err = s.transact(ctx, namespaces, batch)
	}
	took := time.Since(began)
	if s.hooks.Committed != nil {
		s.hooks.Committed(len(batch), took, err)
	}
	if err == nil {
		batch = s.ackAndLinger(batch, min(took, maxGather))
		t.announce()
	}
	for _, r := range batch {
		if err != nil {
			r.err = err
		}
		close(r.done)
	}
}

// ackAndLinger answers a crowd of publishers before the lanes get their deliveries, and waits for most
// of them to come back. The next commit is then a large one, and runs while those deliveries are
// sent. It returns the requests that it has not answered.
func (s *Store) ackAndLinger(batch []*request, limit time.Duration) []*request {
	others := slices.DeleteFunc(slices.Clone(batch), func(r *request) bool { return r.publish != nil })
	publishers := len(batch) - len(others)
	if publishers < minPublishersToLinger {
		return batch
	}
	awaited := s.queue.published() + publishers*3/4
	for _, r := range batch {
		if r.publish != nil {
			close(r.done)
		}
	}
	s.queue.gather(awaited, limit)
	return others
}
